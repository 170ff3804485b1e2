"""Read a file's bytes as a spec's `[data]` table would, without touching the disk."""

from types import SimpleNamespace

import pytest

from powerpost.analysis.data_loading import load_datasets
from powerpost.errors import PowerpostError
from powerpost.spec.data_table import DataTable


def read_datasets(content, column=None, decimal=None, *, categorical=(), constants=None, **keys):
    """Read `content` as data.csv, or as `values` if it is not text or bytes. Unknown keys are covariates."""
    covariates = {name: keys.pop(name) for name in keys.keys() - DataTable.model_fields.keys()}
    content = content.encode() if isinstance(content, str) else content
    source = {"file": "data.csv"} if isinstance(content, bytes) else {"values": content}
    keys = {"column": column, "decimal": decimal, "covariates": covariates} | source | keys
    table = DataTable(**{key: value for key, value in keys.items() if value is not None})
    names = {name: name for name in covariates}
    model = SimpleNamespace(covariates=names, categorical_columns=categorical, optional_columns={})
    return load_datasets(table, model, SimpleNamespace(read_file=lambda *_: content), constants or {})


def read_dataset(*arguments, **keys):
    [dataset] = read_datasets(*arguments, **keys)
    return dataset


def read_values(*arguments, **keys):
    return read_dataset(*arguments, **keys).x.tolist()


def collect_errors(*arguments, **keys):
    with pytest.raises(PowerpostError) as caught:
        read_datasets(*arguments, **keys)
    return caught.value.problems
