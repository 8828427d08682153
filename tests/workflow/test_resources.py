from support import write

from trimtab.workflow.resources import analysis


def test_memory_and_time_follow_the_input_and_double_on_a_retry(tmp_path):
    with write(tmp_path / "trace.csv", "").open("ab") as file:
        file.truncate(1_000_000_000)
    asks = analysis()
    assert [asks["mem_mb"](None, inputs, 1) for inputs in ([], [tmp_path])] == [1000, 9000]
    assert [asks["runtime"](None, [tmp_path], attempt) for attempt in (1, 2)] == [35, 70]
    assert analysis(streams=True)["mem_mb"](None, [tmp_path], 2) == 10_000
