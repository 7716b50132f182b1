"""Every name and field that docs/library.md and docs/perfdata.md have promised. Add to these; never take away."""

import io
import shutil

import pytest
from perfdata_builder import Builder, hybrid_recording
from scripted_kernel import ScriptedKernel
from support import ARM, HYBRID, SERVER, event, running_on, write_files

import pmuscan
from pmuscan import catalogs, perfdata, testing

ATTR = (
    "type config config1 config2 config3 config4 byte_order bp_type sample_period sample_freq sample_type "
    "branch_sample_type sample_max_stack aux_sample_size precise_ip disabled inherit pinned exclusive exclude_user "
    "exclude_kernel exclude_hv exclude_idle exclude_host exclude_guest write_backward aux_output aux_start_paused "
    "aux_pause aux_resume freq words"
)
SYSFS_EVENT = "name terms scale unit per_pkg snapshot parameters"


def check(value, kind, fields):
    assert isinstance(value, kind)
    assert [field for field in fields.split() if not hasattr(value, field)] == []


def test_a_machine_and_its_pmus(tmp_path):
    options = {"cpuid": None, "catalogs": (), "builtin": True, "user_catalogs": True, "compat_syntax": "auto"}
    machine = pmuscan.scan(root=HYBRID, **options)
    check(machine, pmuscan.Machine, "online_cpus warnings")
    assert (machine.arch, machine.byte_order, machine.path) == ("x86_64", "little", str(HYBRID))
    assert pmuscan.__version__ and "intel-hybrid" in pmuscan.presets()
    pmu = machine.pmus["cpu_core"]
    assert pmu in machine.core_pmus and machine.find_pmus(pattern="cpu_c*") == [pmu]
    assert machine.cpuid_of(pmu=pmu) == machine.cpuid
    check(pmu, pmuscan.Pmu, "name type kind cpus alias identifier caps")
    assert pmu.number_cap(name="max_precise") == 3
    check(pmu.branch_counters, pmuscan.BranchCounters, "nr width")
    field = pmu.formats["cmask"]
    check(field, pmuscan.Format, "text word mask width maximum")
    assert field.unpack(word=field.pack(value=3)) == 3
    check(pmu.events["slots"], pmuscan.SysfsEvent, SYSFS_EVENT)
    machine.write_snapshot(path=tmp_path / "m.snapshot", overwrite=False)
    machine.write_tree(path=tmp_path / "tree", overwrite=False)
    assert (tmp_path / "m.snapshot").read_text() == machine.snapshot() == pmuscan.scan(tmp_path / "tree").snapshot()
    assert pmuscan.scan({"pmus": {"mine": {"type": 20}}}).pmus["mine"].type == 20


def test_the_questions_that_a_machine_answers(tmp_path):
    table = write_files(tmp_path, {"t.json": [{"MetricName": "ipc", "MetricExpr": "instructions / cycles"}]})
    machine = pmuscan.scan(SERVER, catalogs=[table / "t.json"])
    info = machine.events("l2_rqsts.miss", pmu="cpu", deprecated=False)[0]
    check(info, pmuscan.EventInfo, f"{SYSFS_EVENT} pmus topic description long_description deprecated source")
    [found] = machine.encode(spec=info.spec(pmu="cpu"))
    check(found, pmuscan.Event, "name pmu cpus scale unit per_pkg snapshot default_period group implied warnings")
    check(found.attr, pmuscan.Attr, ATTR)
    assert bytes(found.attr._replace(disabled=True))[40] == 1
    assert pmuscan.Attr(type=4, sample_freq=99).freq
    for what in ("r3f24", found.attr, bytes(found.attr)):
        check(decoding := machine.decode(what), pmuscan.Decoding, "matches readings")
        check(decoding.matches[0], pmuscan.Match, "pmu name extra_terms")
        check(decoding.readings[0], tuple, "pmu terms unknown_bits")
    fields = "name found reason cpus candidates outcomes metrics elsewhere near"
    check(machine.explain(name="cycles"), pmuscan.Explanation, fields)
    fields = "name pmu groups expr available events missing description scale unit error"
    check(machine.metrics("ipc", unavailable=False)[0], pmuscan.Metric, fields)
    check(machine.doctor("cycles")[0], pmuscan.Finding, "check status cause remedy spec errno")


def test_support_search_and_cpus():
    machine = pmuscan.scan(SERVER, ask_kernel=False)
    check(machine.events(unsupported=True)[0], pmuscan.EventInfo, "support cpus")
    check(found := machine.encode("cycles")[0], pmuscan.Event, "needs_period")
    check(found.support, pmuscan.Support, "status reason")
    check(machine.explain("cycles"), pmuscan.Explanation, "support")
    check(machine.metrics("std.ipc")[0], pmuscan.Metric, "reason support threshold constraint latencies")
    check(machine.doctor(all_events=False)[0], pmuscan.Finding, "events")
    check(machine.search("l2", "miss", limit=1)[0], pmuscan.Hit, "kind name pmus description")
    [cpu] = pmuscan.cpus(pattern="skylakex", catalogs=(), builtin=True, user_catalogs=True)
    check(cpu, pmuscan.Cpu, "name arch cpuid table")


def test_plans_and_reports():
    machine = pmuscan.scan(SERVER)
    plan = machine.plan("cycles", metrics=["std.ipc"], topdown=None, counters=4, watchdog=False)
    check(plan, pmuscan.Plan, "groups warnings runs perf_args perf_command")
    check(plan.groups[0], pmuscan.PlannedGroup, "pmu events counters share run metrics asked")
    output = "10,,cycles,5,100.00\n20,,instructions,5,100.00\n"
    [report] = machine.evaluate(output, "cycles", metrics=["std.ipc"], topdown=None, tsc_hz=1e9, duration=1)
    check(report, pmuscan.Report, "duration counts metrics warnings time runs spread")
    check(report.counts[0], pmuscan.Count, "name place value unit running reason pmu parts spread")
    check(report.metrics[0], pmuscan.MetricValue, "name pmu place value unit over_threshold reason spread level parent")


def test_counters():
    machine = pmuscan.scan(SERVER)
    with pytest.raises(pmuscan.CountError) as refusal:
        machine.count("cycles")
    check(refusal.value, pmuscan.PmuscanError, "cause remedy errno")
    with running_on(ScriptedKernel(SERVER)):
        options = {"metrics": (), "topdown": None, "pids": (), "tids": (), "cpus": "all", "per": "socket"}
        check(counter := machine.count("cycles", **options, assume_live=True), pmuscan.Counter, "")
        with counter:
            assert counter(len)("abc") == 3
        assert {type(call()) for call in (counter.read, counter.interval, counter.overhead)} == {pmuscan.Report}
        counter.close()


def test_the_exceptions(tmp_path):
    with pytest.raises(pmuscan.SpecError) as refusal:
        pmuscan.scan(SERVER).encode("cycels")
    check(refusal.value, pmuscan.PmuscanError, "spec column cause suggestions kind")
    broken = write_files(tmp_path, {"t.json": "["}) / "t.json"
    for kind, call in [
        (pmuscan.RootError, lambda: pmuscan.scan(tmp_path / "absent")),
        (pmuscan.CatalogError, lambda: pmuscan.scan(SERVER, catalogs=[broken]).events()),
        (perfdata.PerfDataError, lambda: perfdata.read_header(broken)),
    ]:
        with pytest.raises(kind) as error:
            call()
        check(error.value, pmuscan.InputError, "path line cause")
    check(error.value, pmuscan.PmuscanError, "section offset")


def test_catalogs(tmp_path):
    table = write_files(tmp_path, {"t.json": [event("mine")]}) / "t.json"
    added = catalogs.add(source=table, name="own", ref=None, machine=pmuscan.scan(SERVER), progress=None)
    check(added, catalogs.AddedCatalog, "name origin version added cpuids events metrics warnings")
    assert catalogs.added() == [added]
    catalogs.remove(name="own")
    assert catalogs.added() == []
    with pytest.raises(pmuscan.PmuscanError):
        catalogs.fetch(url=str(tmp_path / "absent"), ref=None, name="linux", progress=None)


def test_testing(tmp_path):
    files = {"c.yaml": "checks: [{events: [cycles, nothing]}]", "t.json": [event("mine", UMaks="1")]}
    write_files(tmp_path, files)
    report = testing.check(
        tmp_path / "c.yaml", root=SERVER, cpuid=None, catalogs=(), builtin=True, compat_syntax="auto"
    )
    check(report, testing.CheckReport, "machines passing results warnings")
    assert not report.passed and "<failure" in report.junit()
    check(report.failures[0], testing.CheckResult, "machine kind subject passed reason check line")
    changes = testing.diff(before=pmuscan.scan(SERVER), after=pmuscan.scan(HYBRID))
    check(changes[0], testing.Change, "kind change pmus name before after")
    problems = testing.lint(tmp_path / "t.json", machines=[pmuscan.scan(SERVER)], ignore=())
    check(problems[0], testing.Problem, "file line severity check message also")


def test_perfdata_writes_and_reads(tmp_path):
    machine, path = pmuscan.scan(ARM), tmp_path / "pmu.data"
    perfdata.write_machine(machine=machine, path=path, overwrite=False)
    assert path.read_bytes() == perfdata.machine_bytes(machine=machine)
    assert perfdata.feature_bytes(machine, byte_order=None)[perfdata.Feature.PMU_MAPPINGS] in path.read_bytes()
    assert perfdata.spe_record(machine, byte_order=None) in path.read_bytes()
    header = perfdata.read_header(source=path, full_scan=False)
    assert perfdata.header_document(header=header) == perfdata.machine_document(machine=machine)
    fields = "mode byte_order features events arch cpuid nr_cpus_online nr_cpus_available pmu_mappings pmu_caps"
    check(header, perfdata.Header, f"{fields} hybrid_topology warnings")
    check(header.arm_spe, perfdata.SpeInfo, "version pmu_type")
    check(cpu := header.arm_spe.cpus[-1], perfdata.SpeCpu, "cpu midr pmu_type min_interval event_filter")
    source = perfdata.recorded_data_source(header=header, cpu=cpu.cpu, source=0, op="load")
    check(source, perfdata.DataSource, "source data_src text reason")
    assert source == perfdata.decode_data_source(midr=cpu.midr, source=0, op="load")
    shutil.copy(path, tmp_path / "in.data")
    assert not perfdata.inject(machine, source=tmp_path / "in.data", output=path, overwrite=True, force_cpuid=False)


def test_perfdata_branches():
    data = hybrid_recording(Builder(), "file")
    sample = next(perfdata.branch_samples(source=io.BytesIO(data), warn=None))
    check(sample, perfdata.BranchSample, "event")
    check(sample.entries[0], perfdata.BranchEntry, "source target counters")
    fields = perfdata.read_header(io.BytesIO(data)).branch_counters(pmu="cpu_atom")
    count = perfdata.split_counters(0b1101, fields, events=["branches", "misses"])[1]
    assert isinstance(count, perfdata.BranchCount)
    assert (count.event, count.value, count.saturated) == ("misses", 3, True)
