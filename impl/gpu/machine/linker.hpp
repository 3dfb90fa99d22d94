#pragma once

#include <deque>

#include "gpu/machine/decoder/code.hpp"
#include "gpu/machine/module.hpp"
#include "gpu/machine/races/detector.hpp"
#include "gpu/machine/shared_layout.hpp"

namespace tensorvet::gpu {

class LoadedModule;

// A function of a module. It has code once a kernel that can reach it has been asked for.
struct Routine {
  LoadedModule* module = nullptr;
  const ptx::Function* syntax = nullptr;
  uint64_t address = 0;
  uint32_t key = 0;  // For its feedback.
  std::unique_ptr<Code> code;
  std::vector<Routine*> callees;  // By call. Null for one that no module defines.
  std::vector<uint8_t> has_run;   // By basic block.
};

class Kernel {
 public:
  KernelFacts facts;
  Routine* routine = nullptr;
  int device = 0;
  SharedLayout shared;
};

// Every module that the machine has loaded, and what ties them together.
class Linker {
 public:
  explicit Linker(Memory& memory);
  ~Linker();

  Module& load(std::string text, ResourcesByKernel resources, int device);

  const Sites& sites() const { return sites_; }
  Routine* routine_at(uint64_t address);

  LineCoverage coverage() const;

 private:
  friend class LoadedModule;

  Memory& memory_;
  Sites sites_;
  std::vector<std::unique_ptr<LoadedModule>> modules_;
  std::deque<Routine> routines_;
  std::vector<ptx::Variable> shared_variables_;  // By number.
};

// A mangled name less its namespaces, template arguments and parameters.
std::string bare_name(std::string_view mangled);

}  // namespace tensorvet::gpu
