"""PyTorch's own optimizers, for training.py."""

import torch

from training import follow_runs


def optimizer_of(s, weight):
    common = {"params": [weight], "lr": s["lr"], "weight_decay": s["wd"]}
    momentum = s.get("momentum", 0)
    buffer = ["momentum_buffer"] if momentum else []
    match s["rule"]:
        case "sgd":
            return torch.optim.SGD(momentum=momentum, dampening=s["dampening"], **common), buffer
        case "nag":
            return torch.optim.SGD(momentum=momentum, nesterov=momentum > 0, **common), buffer
        case "adagrad":
            return torch.optim.Adagrad(eps=s["epsilon"], **common), ["sum"]
        case "adadelta":
            made = torch.optim.Adadelta(rho=s["rho"], eps=s["epsilon"], **common)
            return made, ["square_avg", "acc_delta"]
        case "rmsprop":
            common |= {"momentum": momentum, "centered": bool(s["centered"])}
            made = torch.optim.RMSprop(alpha=s["rho"], eps=s["epsilon"], **common)
            return made, ["square_avg", *(["grad_avg"] if s["centered"] else []), *buffer]
    adam = torch.optim.Adam if s["rule"] == "adam" else torch.optim.AdamW
    made = adam(betas=(float(s["beta1"]), float(s["beta2"])), eps=s["epsilon"], **common)
    return made, ["exp_avg", "exp_avg_sq"]


class Trainer:
    def __init__(self, settings, weights):
        self.weights = [torch.tensor(w) for w in weights]
        self.optimizers = [optimizer_of(settings, w) for w in self.weights]

    def step(self, key, gradient, rows):
        assert rows is None
        weight, (optimizer, slots) = self.weights[key], self.optimizers[key]
        weight.grad = torch.tensor(gradient)
        optimizer.step()
        return [x.numpy().copy() for x in [weight, *(optimizer.state[weight][s] for s in slots)]]


follow_runs(Trainer)
