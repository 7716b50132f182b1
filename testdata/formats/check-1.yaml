version: 1
machines:
  saved: machine-1.snapshot
  vm: {extends: "preset:vm-no-pmu"}
catalogs: []
builtin: true
compat_syntax: auto
checks:
  - name: Uses every key of format 1 that needs no catalog
    machines: "*"
    except: vm
    every_core: true
    events: [cycles]
    absent: [msr/tsc/]
    encodings:
      reads: {pmu: ddr_1, type: 41, config: 0x100000001}
    caps:
      cpu: {max_precise: 3, branches: null}
