# Tunes one set of gcc's flags for the speed of seven programs: addbo run examples/gcc/study.yaml
# With Debian's libstb-dev, add "task.workloads='**/*.c'" for five more, which use that library.
task:
  workloads: "*.c"
  # These name the workload, so a trial that is stopped does not build the programs that are left.
  setup: [gcc, -O2, "{flags}", "{workload}", -lm, -o, "{workload_dir}/program"]
  command: ["{workload_dir}/program"]
  teardown: [rm, -f, "{workload_dir}/program"]
  read:
    ms: 'milliseconds: ([\d.]+)'
    checksum: 'checksum: (\d+)'
  metric: ms
  outcome_constraints: ["default <= checksum <= default"] # the output must stay right
  space:
    arch: {choice: [generic, native], default: generic, arg: {native: -march=native}}
    cost-model: {ordered: [very-cheap, cheap, dynamic, unlimited], default: very-cheap, arg: "-fvect-cost-model={}"}
    align-loops: {pow2: [1, 64], default: 16, arg: "-falign-loops={}"}
    unroll-times: {int: [1, 32], log: true, default: 8, arg: "--param=max-unroll-times={}"}
  switches:
    forms: ["-f{}", "-fno-{}"]
    enabled: >
      caller-saves code-hoisting crossjumping cse-follow-jumps expensive-optimizations gcse
      guess-branch-probability if-conversion if-conversion2 inline-functions ipa-cp ipa-sra ivopts
      math-errno move-loop-invariants omit-frame-pointer peephole2 reorder-blocks schedule-insns2
      signed-zeros strict-aliasing trapping-math tree-ccp tree-ch tree-dominator-opts tree-fre
      tree-loop-vectorize tree-pre tree-sink tree-slp-vectorize tree-vrp
    disabled: >
      associative-math finite-math-only gcse-after-reload ipa-cp-clone loop-interchange
      loop-unroll-and-jam peel-loops predictive-commoning reciprocal-math rename-registers
      split-loops split-paths tracer unroll-loops unswitch-loops
budget: {trials: 100}
trial: {timeout: 1m}
ray: none
