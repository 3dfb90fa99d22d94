#include "properties/registry.hpp"
#include "properties/state/draw_training.hpp"
#include "properties/state/histories.hpp"

namespace tensorvet {

Property optimizer_resume() {
  return {.name = "optimizer_resume",
          .claim = "training that is saved, loaded or copied ends bit for bit where it would have",
          .subject = Subject::state,
          .dtypes = kFloats,
          .hooks = "Update CreateUpdater SaveCheckpoint|SaveStates|CopyUpdater",
          .draw = draw_training,
          .check = check_histories,
          .share = 4};
}

}  // namespace tensorvet
