"""An S3 server of the test's own, on loopback. Its keys are dummies."""

import logging

import numpy as np
import pandas as pd
import pytest
from figures import assert_same

import leastwise as lw


@pytest.fixture
def s3(monkeypatch):
    """The address of a key in the one bucket."""
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummysecret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    boto3.client("s3", endpoint_url=f"http://{endpoint}").create_bucket(Bucket="tables")
    query = f"?region=us-east-1&scheme=http&endpoint_override={endpoint}"
    yield lambda key: f"s3://dummy:dummysecret@tables/{key}{query}"
    server.stop()


def test_reading_and_writing_a_store(s3, run):
    from distributed import Client

    from leastwise.data.writing import table_writer
    from leastwise.engine.connecting import local_cluster

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=list("aby"))
    for name in "day/0.parquet", "day/1.parquet", "all.csv.gz":
        rows = table[:200] if "0" in name else table[200:] if "1" in name else table
        with table_writer(s3(name)) as write:
            write({column: values.to_numpy() for column, values in rows.items()})
    expected = lw.fit(table, "y")
    assert run("fit", s3("day/"), "--target", "y", "--save", s3("model.json")).status == 0
    assert_same(lw.load(s3("model.json")), expected)
    with local_cluster(1) as workers, Client(workers, set_as_default=False) as client:
        for name in "day", "all.csv.gz":
            assert_same(lw.fit(s3(name), "y", client=client), expected)
        expected.predict_to(s3("day"), s3("out/"), client=client)
    parts = lw.read(s3("out")).parts
    predicted = np.concatenate([p.read(["predicted"]).numbers("predicted") for p in parts])
    np.testing.assert_allclose(predicted, expected.predict(table))
    for arguments, message in [
        (
            ("predict", s3("model.json"), s3("day"), "-o", s3("out/")),
            "s3://tables/out/ is not empty",
        ),
        (("predict", s3("model.json"), s3("day"), "-o", s3("day/1.parquet")), "is an input"),
        (("predict", s3("none.json"), s3("day")), "Cannot read s3://tables/none.json"),
        (("fit", s3("none.csv"), "--target", "y"), "Cannot read s3://tables/none.csv"),
    ]:
        said = run(*arguments).err
        assert message in said
        assert "dummy" not in said
