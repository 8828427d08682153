"""An experiment's runs: their builds, launches, metrics and outputs, and which of them are measured again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, contents, needs, write

from trimtab.errors import HostError, InputError
from trimtab.host import launchers
from trimtab.measure.collect import measured_runs
from trimtab.measure.kept import kept_by_the_run
from trimtab.measure.receipts import Wanted
from trimtab.measure.running import building, campaign, probe
from trimtab.measure.settings.method import Method
from trimtab.measure.settings.programs import recipes_of
from trimtab.measure.settings.recipes import builds_in_the_study
from trimtab.storage.checksums import Checksums
from trimtab.studies.experiments.options import Experiment
from trimtab.support.options import KeptByARun

pytestmark = needs("cc", "taskset", "make")
STORE = Path("measurements")
MAKEFILE = "app: app.c\n\t$(CC) -DFLAG=$(FLAG) app.c -o app\n\tdate +%N >>build.log\n\techo >>$(LOG)\n"
SOURCE = '#include <stdio.h>\nint main() { printf("value %%d\\n", 10 * %d + FLAG); }\n'
VALUE = {"value": r"value (\S+)"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.setattr(campaign, "probe_host", lambda _, cpu, __: probe.Probe(Method("timed"), cpu, None))  # for speed


class Measured:
    """What the workflow's jobs do for an experiment, without Snakemake."""

    def __init__(self, run, is_by_size=False, may_measure=True, **keys):
        run = ["sh", "-c", run] if isinstance(run, str) else run
        settings = Experiment.checked({"run": run, "repeats": 1} | keys, "config").campaign
        for recipe, title in recipes_of(settings).items():
            if may_measure and building.why_to_build(recipe, Checksums()):
                building.build(recipe, title, Checksums())
        wanted = [
            Wanted(STORE, settings, study_name="e", size=size, is_by_size=is_by_size) for size in settings.sizes()
        ]
        self.receipts = [one.as_measured(may_measure).receipt(may_measure) for one in wanted]
        self.runs = measured_runs(self.receipts, settings)
        self.valid = self.runs.counts.query("valid")

    def by(self, parameter, column="value"):
        return self.valid.groupby(parameter)[column].first().to_dict()

    def kept(self, output=None, **select):
        return kept_by_the_run(self.receipts, KeptByARun(experiment="e", output=output, select=select))


def logged(name="../log"):
    lines = Path(name).read_text().splitlines() if Path(name).exists() else []
    Path(name).unlink(missing_ok=True)
    return lines


def built(flag="1", **keys):
    make = ["make", "-C", "src", f"FLAG={flag}", f"LOG={Path('../log').absolute()}"]
    return Measured(["src/app"], build=make, inputs=["src"], metrics=VALUE, **keys)


def sources(number):
    write(Path("src/Makefile"), MAKEFILE)
    os.utime(write(Path("src/app.c"), SOURCE % number), (1000, 1000))  # older than any product


def test_a_changed_source_or_flag_builds_again_whatever_make_thinks():
    sources(1)
    first = built()
    assert (first.valid["value"].to_list(), len(logged())) == ([11], 1)
    assert any(note.startswith("Built with cc ") for note in first.runs.notes)
    assert (built().receipts, logged()) == (first.receipts, [])
    sources(2)
    assert built().valid["value"].to_list() == [21]
    assert built(flag="2").valid["value"].to_list() == [22]
    assert built().valid["value"].to_list() == [21]


def test_each_variant_of_a_build_is_kept_apart_from_the_others_and_from_the_users_own():
    sources(1)
    built(flag="9")
    before = contents(Path("src"))
    logged()
    assert built("{flag}", scan={"flag": [1, 2]}).by("flag") == {"1": 11, "2": 12}
    more = built("{flag}", scan={"flag": [1, 2, 3]})
    assert (more.by("flag"), len(logged())) == ({"1": 11, "2": 12, "3": 13}, 3)
    assert "2 of the 3 runs are reused" in " ".join(more.runs.notes)
    assert contents(Path("src")) == before
    sources(2)
    assert built("{flag}", scan={"flag": [1, 2]}).by("flag") == {"1": 21, "2": 22}


def test_a_build_apart_sees_the_study_and_replaces_none_of_its_files():
    write(Path("app.c"), '#include "n.h"\nint main() { return N; }\n')
    write(Path("n.h"), "#define N FLAG\n")
    shutil.copy("/bin/true", "app")
    before = contents(Path())
    run = "./app; echo value $?"
    found = Measured(run, build=["cc", "-DFLAG={n}", "app.c", "-o", "app"], scan={"n": [1, 2]}, metrics=VALUE)
    assert found.by("n") == {"1": 1, "2": 2}
    assert before.items() <= contents(Path()).items()
    write(Path("n.h"), "#define N FLAG + 4\n")
    found = Measured(run, build=["cc", "-DFLAG={n}", "app.c", "-o", "app"], scan={"n": [1, 2]}, metrics=VALUE)
    assert found.by("n") == {"1": 5, "2": 6}


@needs("cmake")
def test_cmake_forgets_a_flag_that_is_taken_out():
    lines = ["cmake_minimum_required(VERSION 3.10)", "project(p NONE)", 'set(N 1 CACHE STRING "")']
    write(Path("src/CMakeLists.txt"), "\n".join([*lines, 'file(WRITE ${CMAKE_BINARY_DIR}/n "value ${N}")', ""]))
    for flags, value in ((["-DN=2"], 2), ([], 1)):
        found = Measured(["cat", "out/n"], build=["cmake", "-Ssrc", "-Bout", *flags], inputs=["src"], metrics=VALUE)
        assert found.valid["value"].to_list() == [value]


def test_a_build_that_cannot_be_followed_is_made_all_the_same():
    build = ["sh", "-c", "grep -q 'TracerPid:.0' /proc/self/status && echo value 3 >made"]
    assert Measured(["cat", "made"], build=build, metrics=VALUE).valid["value"].to_list() == [3]
    [built] = builds_in_the_study()
    assert built.opened.gaps == ["the files that its build opens, since it fails when it is followed"]


def test_a_failed_build_names_its_variant_and_the_compilers_complaint():
    sources(1)
    with pytest.raises(HostError, match=r"(?s)the build of the program \(flag=oops\) failed with status 2:.*oops"):
        built("{flag}", scan={"flag": [1, "oops"]})


def test_only_missing_runs_are_measured_and_another_metric_measures_none():
    run = "echo {n} {repeat} >>../log; echo value {n}; echo other 7"
    Measured(run, scan={"n": [1, 2]}, metrics=VALUE)
    logged()
    Measured(run, scan={"n": [1, 2, 3]}, metrics=VALUE)
    assert logged() == ["3 1"] * 2  # with its rehearsal
    Measured(run, scan={"n": [3, 1]}, metrics=VALUE, repeats=2)
    assert sorted(logged()) == ["1 2", "3 2"]
    other = Measured(run, scan={"n": [3, 1]}, metrics={"other": "other (.)"}, repeats=2)
    assert (other.valid["other"].to_list(), logged()) == ([7] * 4, [])


@pytest.mark.parametrize(
    ("bad", "keys", "message"),
    [
        ("kill -SEGV $$", {}, "failed with status 139: Segmentation fault"),
        ("sleep 9", {"timeout_s": 0.5, "retries": 0, "repeats": 1}, "timed out"),
        ("exit", {"metrics": VALUE}, "the metric value is missing"),
        ("echo value nan; exit", {"metrics": VALUE}, "the metric value is 'nan', which is no number"),
        ("exit", {"outputs": ["made"]}, "did not write its output made"),
    ],
)
def test_a_variant_that_fails_is_named_and_soon_given_up_and_the_others_are_kept(bad, keys, message):
    run = f"echo {{n}} >>../log; if [ {{n}} = 2 ]; then {bad}; fi; echo value 1; date >made"
    keys = {"repeats": 4, "retries": 1} | keys
    with pytest.raises(HostError, match=rf"no run of the program \(n=2\) is valid: .*{message}"):
        Measured(run, scan={"n": [1, 2]}, **keys)
    assert logged().count("2") == 2 + keys["retries"]
    assert (len(Measured(run, scan={"n": [1]}, **keys | {"timeout_s": 99}).valid), logged()) == (keys["repeats"], [])


@pytest.mark.parametrize(
    ("run", "keys"),
    [
        ("cat data >{out}/o/made; echo {repeat} >>{out}/o/made", {"setup": ["mkdir", "{out}/o"]}),
        ("mkdir -p o; cat data >o/made; echo {repeat} >>o/made", {"cleanup": ["rm", "o/made"]}),
        (["./writes", "data", "{repeat}"], {"cwd": "{out}"}),
    ],
)
def test_each_run_keeps_its_own_outputs(run, keys):
    write(Path("data"), "x")
    write(Path("writes"), '#!/bin/sh\nmkdir o; cat "$1" >o/made; echo $2 >>o/made\n').chmod(0o755)
    Measured(run, outputs=["o"], repeats=2, **keys)
    more = Measured(run, outputs=["o"], repeats=3, **keys)
    assert [more.kept("o/made", repeat=str(repeat)).read_text() for repeat in (1, 2, 3)] == ["x1\n", "x2\n", "x3\n"]
    assert [path.name for path in STORE.iterdir()] == ["cpi"]


def test_a_value_stays_one_argument_whatever_it_holds():
    values = ["a b", "$(touch hacked)", "../../x", "{out}", "'\"; *", "-n", "é\n"]
    script = "import sys; print('value', sum(map(ord, sys.argv[1])) * len(sys.argv))"
    found = Measured([sys.executable, "-Sc", script, "{v}"], scan={"v": values}, metrics=VALUE, env={"A": "{v}"})
    assert found.by("v") == {value: 2 * sum(map(ord, value)) for value in values}
    assert [path.name for path in Path().iterdir()] == ["measurements"]


def test_metrics_are_the_last_match_in_all_of_the_output_and_the_numbers_of_a_last_line_of_json():
    run = "echo value 1; echo value 2.5D+1,; seq 99999; echo slow 3 >&2; "
    run += 'echo \'{"Hit Rate": 0.5, "cycles": 2, "a": "b"}\''
    [row] = Measured(run, metrics=VALUE | {"slow": r"^slow (\d)"}).valid.to_dict("records")
    assert [row[name] for name in ("value", "slow", "hit_rate", "reported_cycles")] == [25, 3, 0.5, 2]


def test_time_and_memory_are_the_programs_own():
    script = "import time; held = bytearray({mb} << 20); held[::4096] = b'1' * ({mb} << 8); time.sleep(0.2)"
    found = Measured([sys.executable, "-Sc", script], scan={"mb": [1, 101]})
    memory = found.by("mb", "max_rss_bytes")
    assert memory["1"] < 20 << 20
    assert memory["101"] - memory["1"] == pytest.approx(100 << 20, rel=0.05)
    assert (found.valid["elapsed_s"] >= found.valid["cpu_s"] + 0.19).all()


def test_sizes_share_one_interleaved_campaign_or_have_one_each_and_either_is_found():
    keys = {"threads": "{t}", "scan": {"t": [1, 2], "n": [10, 20]}, "together": ["t", "n"], "metrics": VALUE}
    run = "echo value $((OMP_NUM_THREADS + {n}))"
    apart = Measured(run, is_by_size=True, **keys)
    assert (apart.by("threads"), len({receipt.campaign for receipt in apart.receipts})) == ({1: 11, 2: 22}, 2)
    assert Measured(run, **keys).receipts == Measured(run, may_measure=False, **keys).receipts == apart.receipts
    whole = Measured(run, repeats=2, **keys)
    assert (len(whole.valid), len({receipt.campaign for receipt in whole.receipts})) == (4, 1)
    assert Measured(run, is_by_size=True, repeats=2, **keys).receipts == whole.receipts


@pytest.mark.slow
@needs("mpicc.openmpi", "mpicc.mpich")
def test_each_mpi_gets_its_own_launcher_and_a_script_that_hides_it_is_refused(monkeypatch):
    shutil.copy(FIXTURES / "experiments/slab.c", ".")
    build = ["mpicc.{mpi}", "slab.c", "-o", "slab"]
    found = Measured(["./slab", "block"], build=build, scan={"mpi": ["openmpi", "mpich"]}, ranks=3)
    assert found.by("mpi", "ranks_seen") == {"mpich": 3, "openmpi": 3}
    other = "mpich" if launchers.family_of_launcher(shutil.which("mpirun")) == "Open MPI" else "openmpi"
    with pytest.raises(HostError, match="so each rank would run by itself"):
        Measured("./slab block", build=build, scan={"mpi": [other]}, ranks=2)


def test_srun_gets_no_plug_in_of_another_mpi_and_no_cpus_that_it_would_ignore():
    assert "SLURM_MPI_TYPE=pmi2" in launchers.instead_of(["srun", "--mpi=pmix"], "MPICH")
    assert launchers.instead_of(["srun", "--mpi=pmix"], "Open MPI") is launchers.instead_of(["srun"], "MPICH") is None
    shutil.copy("/bin/true", "srun")
    with pytest.raises(HostError, match="cannot hold ranks that srun starts"):
        Measured("true", ranks=2, launcher=["./srun"], cpus=[min(os.sched_getaffinity(0))])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"run": ["a", "{szie}"], "scan": {"size": [1]}}, r"run: nothing fills in \{szie\}; did you mean \{size\}"),
        ({"ranks": "{np}"}, r"ranks: nothing fills in \{np\}"),
        ({"ranks": "{np}", "scan": {"np": [1, "two"]}}, "ranks must be a whole number .* 'two'"),
        ({"ranks": 1, "nodes": 2}, "1 ranks cannot fill 2 nodes"),
        ({"metrics": {"fom": "FOM"}}, "one pair of brackets"),
        ({"metrics": {"fom": "(FOM"}}, "no regular expression"),
        ({"metrics": {"cycles": "(.)"}}, "a column cycles already"),
        ({"outputs": ["{v}"], "scan": {"v": ["../x"]}}, "must lie inside"),
        ({"build": ["make", "{out}"]}, "one build serves many runs"),
        ({"run": ["{a}{b}"], "scan": {"a": [1, 2], "b": [1]}, "together": ["a", "b"]}, "the same number of values"),
        ({"run": ["{a}"], "scan": {"a": [1, 2]}, "exclude": {"a": 3}}, "the scan has no a of 3"),
        ({"run": ["{a}"], "scan": {"a": [1, 2]}, "exclude": {"a": [1, 2.0]}}, "leaves nothing"),
        ({"cpus": "0", "cpu": 0}, "either cpu or cpus"),
    ],
)
def test_bad_settings_are_explained(keys, message):
    with pytest.raises(InputError, match=message):
        Experiment.checked({"run": ["a"]} | keys, "config")


def test_values_go_together_or_are_excluded_and_other_braces_stay():
    scan = {"np": [1, 2, 4], "lb": ["a", "b"], "size": [10, 10, 40]}
    run = ["x", "{lb}{size}", "${HOME} {{print}} {print $1}"]
    keys = {"together": ["np", "size"], "exclude": {"np": 1, "lb": "b"}, "ranks": "{np}"}
    command = Experiment(run=run, scan=scan, **keys).command
    assert [command.at(point).run[1] for point in command.points()] == ["a10", "a10", "b10", "a40", "b40"]
    assert command.run[2] == "${HOME} {print} {print $1}"


def test_a_program_that_was_built_before_is_not_taken_for_another_builds():
    write(Path("Makefile"), "app: app.o\n\t$(CC) app.o -o app\napp.o: app.c\n\t$(CC) -DFLAG=$(FLAG) -c app.c\n")
    write(Path("app.c"), SOURCE % 1)
    subprocess.run(["make", "-s", "FLAG=9"], check=True)

    def values(flag, **keys):
        found = Measured(["./app"], build=["make", f"FLAG={flag}"], metrics=VALUE, **keys)
        return sorted(found.valid["value"])

    assert [values(1), values(2)] == [[11], [12]]
    before = contents(Path())
    assert values("{flag}", scan={"flag": [3, 4]}) == [13, 14]
    assert all(contents(Path())[name] == content for name, content in before.items())


def made(*words, **keys):
    """Build if that is due, and return the recipe. Its `app` is no compiled program, for speed."""
    [(recipe, title)] = recipes_of(
        Experiment.checked({"run": ["true"], "build": words} | keys, "config").campaign
    ).items()
    if building.why_to_build(recipe, Checksums()):
        building.build(recipe, title, Checksums())
    return recipe


def app_after(*words):
    made(*words)
    return Path("app").read_text().strip()


def test_another_command_replaces_products_of_any_kind():
    write(Path("Makefile"), "app: Makefile once\n\techo $(FLAG) >app\nonce:\n\ttouch once\n")
    assert [app_after("make", f"FLAG={flag}") for flag in (1, 2, 1)] == ["1", "2", "1"]
    assert set(made("make", "FLAG=3").built().products) == {"app", "once"}


def test_a_product_that_the_user_edits_is_built_from_and_never_replaced():
    write(Path("Makefile"), "app: settings\n\tcp settings app\nsettings: Makefile\n\techo 1 >settings\n")
    assert app_after("make") == "1"
    write(Path("settings"), "2")
    assert (app_after("make"), Path("settings").read_text()) == ("2", "2")


def test_what_only_the_first_build_wrote_stays_a_product_and_is_compiled_again(monkeypatch):
    write(Path("Makefile"), "app: app.c\n\t$(CC) -DFLAG=$(FLAG) app.c -o app\napp.c:\n\tcp template app.c\n")
    write(Path("template"), SOURCE % 1)
    for flag in "123":
        monkeypatch.setenv("FLAG", flag)
        assert set(made("make").built().products) == {"app", "app.c"}
        assert subprocess.check_output(["./app"], text=True) == f"value 1{flag}\n"


@pytest.mark.parametrize("words", [["make"], ["sh", "-c", "echo $FLAG >app"], ["make", "OWN={env:FLAG}", "-fown"]])
def test_a_variable_that_a_build_takes_builds_again(words, monkeypatch):
    write(Path("Makefile"), "app: Makefile\n\techo $(FLAG) >app\n")
    write(Path("own"), "app: own\n\techo $(OWN) >app\n")
    for flag in "12":
        monkeypatch.setenv("FLAG", flag)
        assert app_after(*words) == flag


def test_a_build_holds_without_the_value_that_it_took_from_the_environment(monkeypatch):
    words = ["sh", "-c", "echo {env:FLAG} >app"]
    monkeypatch.setenv("FLAG", "1")
    made(*words)
    monkeypatch.delenv("FLAG")
    assert app_after(*words) == "1"


def test_a_file_that_a_build_read_and_that_is_gone_builds_again():
    write(Path("Makefile"), "N = 1\n-include local.mk\napp: Makefile\n\techo $(N) >app\n")
    write(Path("local.mk"), "N = 2\n")
    assert app_after("make") == "2"
    Path("local.mk").unlink()
    assert app_after("make") == "1"


def test_a_source_that_is_edited_during_its_build_is_built_again_and_stays_a_source(monkeypatch):
    write(Path("source"), "1")
    write(Path("Makefile"), "app: source\n\tcp source app\n")
    run = building.run

    def run_and_edit(*arguments, **options):
        done = run(*arguments, **options)
        if Path("source").read_text() == "1":
            write(Path("source"), "2")
        return done

    monkeypatch.setattr(building, "run", run_and_edit)
    built = made("make", inputs=["source"]).built()
    assert (Path("app").read_text(), list(built.sources)) == ("2", ["source"])


def test_a_file_that_a_build_moves_into_place_is_a_product():
    script = "import os; open('new', 'w').close(); os.rename('new', 'made'); open('made')"
    assert list(made(sys.executable, "-Sc", script).built().products) == ["made"]
