#include <sys/socket.h>

#include <cstdio>

#include "runner/worker/wire.hpp"
#include "runner/worker/worker.hpp"

namespace tensorvet {
namespace {

bool receive_exactly(void* destination, size_t size) {
  // Buffered, since requests come several at a time.
  static FILE* const kRequests = fdopen(kWorkerChannel, "rb");
  return kRequests != nullptr && std::fread(destination, 1, size, kRequests) == size;
}

// Empty once the harness has hung up.
std::optional<Bytes> receive_message() {
  uint64_t size = 0;
  if (!receive_exactly(&size, sizeof size)) return std::nullopt;
  Bytes message(size);
  if (!receive_exactly(message.data(), size)) return std::nullopt;
  return message;
}

void send_message(const Bytes& message) {
  ByteWriter out;
  out.reserve(sizeof(uint64_t) + message.size());
  out.write_string(text_of(message));
  const Bytes framed = out.take();
  for (ByteView unsent = framed; !unsent.empty();) {
    const ssize_t sent = send(kWorkerChannel, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (sent < 0) fail("a worker has no harness to answer");
    unsent = unsent.subspan(sent);
  }
}

Bytes encoded_reproducer(Backend& backend, const Case& the_case, const Claim& claim) {
  try {
    return encode(Reproducer{backend.reproducer(the_case, claim)});
  } catch (const Unsupported& reason) {
    return encode(Reproducer{.why_none = reason.what()});
  }
}

}  // namespace

void serve_as_worker(const BackendFactory& make_backend) {
  std::unique_ptr<Backend> backend;
  try {
    backend = make_backend();
  } catch (const Error& error) {
    send_message(encode(Greeting{.error = error.what()}));
    return;
  }
  Greeting greeting{.capabilities = backend->capabilities()};
  greeting.capabilities.has_definitions = true;
  send_message(encode(greeting));
  while (const std::optional<Bytes> message = receive_message()) {
    const auto [the_case, definitions, tolerated, claim, seconds, size_factor, trace,
                wants_feedback] = decode<Request>(*message);
    backend->tolerate(tolerated);
    backend->allow_seconds(seconds * size_factor);
    send_message(claim ? encoded_reproducer(*backend, the_case, *claim)
                       : encode(wants_feedback ? backend->run_for_feedback(the_case)
                                               : backend->run(the_case)));
  }
}

}  // namespace tensorvet
