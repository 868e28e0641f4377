import json

import pytest

ROWS = "x,y\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(40))
JOBS = {
    "fit": ["--target", "y"],
    "diagnose": ["--target", "y"],
    "score": ["--actual", "y", "--predicted", "x"],
}


@pytest.fixture
def rows(tmp_path):
    (path := tmp_path / "rows.csv").write_text(ROWS)
    return path


@pytest.mark.parametrize("job", JOBS)
def test_the_page_is_written_beside_the_output(run, rows, job):
    (page := rows.with_name("report.html")).write_text("an older page")
    done = run(job, rows, *JOBS[job], "--html", page, "--json")
    assert done.status == 0
    assert json.loads(done.out)
    assert 'data-plot="residuals"' in page.read_text(encoding="utf-8")
    assert sorted(path.name for path in rows.parent.iterdir()) == ["report.html", "rows.csv"]


@pytest.mark.parametrize("job", JOBS)
def test_a_page_never_replaces_data(run, rows, job):
    (linked := rows.with_name("link.html")).symlink_to(rows)
    (other := rows.with_name("other.csv")).write_text(ROWS)
    for page in (rows, linked, other):
        done = run(job, rows, *JOBS[job], "--html", page)
        assert (done.status, done.out) == (2, "")
        assert "would be lost" in done.err
        assert page.read_text() == ROWS


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--html", "nowhere/page.html"], "folder does not exist"),
        (["--html", "--json"], "Name a file for the page"),
        (["--format", "md"], "no format 'md'"),
        (["--format", "csv", "--json"], "--json prints everything"),
    ],
)
def test_bad_flags_are_refused_before_the_data_are_read(run, flags, words):
    done = run("fit", "absent.csv", "--target", "y", *flags)
    assert done.status == 2
    assert words in done.err


@pytest.mark.parametrize(("job", "flag"), [("fit", "--save"), ("diagnose", "--rows")])
def test_two_outputs_cannot_share_a_file(run, rows, job, flag):
    both = rows.with_name("out")
    assert "two outputs" in run(job, rows, *JOBS[job], flag, both, "--html", both).err
    assert not both.exists()


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        (["--format", "csv"], "term,estimate,std_error,"),
        (["--format", "Markdown"], "| term      | estimate |"),
        (["--format", "latex"], "\\begin{tabular}{lrrrrrr}"),
        (["--format", "csv", "--table", "statistics"], "statistic,value\nresidual_sd,0.8"),
        (["--table", "statistics"], "statistic  "),
    ],
)
def test_one_table_is_printed(run, rows, flags, start):
    assert run("fit", rows, "--target", "y", *flags).out.startswith(start)


def test_a_serious_finding_is_not_hidden_by_a_table(run, rows):
    rows.write_text("x,copy,y\n" + "".join(f"{x % 7},{3 * x},{x}\n" for x in range(200)))
    done = run("fit", rows, "--target", "y", "--format", "csv")
    assert done.out.startswith("term,")
    assert done.err.startswith("Warning:")
    assert "copy" in done.err
