"""Test the scenes of the `evidence` kind."""

import numpy as np
import pytest
from drawn import LINE, LINE_X, LINE_Y, NORMAL, create_pipeline, find_marks
from plot_cases import GAMMA, X, solve_conjugate
from scipy import stats

from powerpost.errors import PowerpostError
from powerpost.scene import Area, Label


def test_evidence_bars_end_at_the_log_evidence():
    (panel,) = create_pipeline(NORMAL, kind="evidence").scenes[0].panels
    fit, penalty = find_marks(panel, Area)
    assert np.nanmax(fit.x) == pytest.approx(-stats.norm.logpdf(X, solve_conjugate().mean()).sum())
    assert np.nanmax(penalty.x) == pytest.approx(-stats.multivariate_normal(cov=np.eye(5) + 1).logpdf(X))


def test_models_of_different_data_are_not_ranked():
    curves = [{"data": {"values": [1.0, 2.0]}}, {"data": {"values": [0.0, 0.1]}}]
    assert (
        create_pipeline(NORMAL, kind="evidence", curve=curves).build_summary()["evidence"]["favoured"]
        == [False] * 2
    )


def test_evidence_at_different_powers_never_shares_a_panel():
    other = {"model": {"likelihood": "halfnormal(s)", "prior": {"s": "halfnormal(3)"}}}
    assert len(create_pipeline(GAMMA, kind="evidence", curve=[{}, other]).scenes[0].panels) == 1
    assert (
        len(create_pipeline(GAMMA, kind="evidence", curve=[{}, other], power="calibrated").scenes[0].panels)
        == 2
    )


@pytest.mark.parametrize(("value", "text", "is_bold"), [(0.7, "1.2 (weak)", False), (1.6, "6.1", True)])
def test_the_bayes_factor_is_stated(value, text, is_bold):
    model = {"likelihood": "normal(d, sqrt(0.2))", "prior": {"d": "normal(0, 0.3)"}}
    curves = [{}, {"model": {"prior": {"d": "normal(0, 0.00001)"}}}]
    figure = create_pipeline(kind="evidence", model=model, data={"values": [value]}, curve=curves)
    expected = stats.norm(0, 0.29**0.5).pdf(value) / stats.norm(0, 0.2**0.5).pdf(value)
    assert figure.build_summary()["evidence"]["bayes_factor"] == pytest.approx([expected, 1 / expected])
    label, _ = find_marks(figure.scenes[0].panels[0], Label)
    assert label.text.endswith(f"Bayes factor {text}") and label.bold == is_bold


def build_missing_figure(tmp_path, text, likelihoods, **data):
    (path := tmp_path / "rows.csv").write_text(text)
    curves = [{"model": {"likelihood": likelihood}} for likelihood in likelihoods]
    model = {"likelihood": likelihoods[0], "prior": {"a": "normal(0, 5)"}}
    return create_pipeline(
        kind="evidence", model=model, data={"file": str(path), "column": "y", **data}, curve=curves
    )


def test_models_on_different_rows_are_refused_with_a_remedy_that_works(tmp_path):
    text, likelihoods = "x,y\n1,1.1\n2,1.3\nNA,0.2\n3,0.9\nNA,2\n", ["normal(a, 1)", "normal(a*x, 1)"]
    with pytest.raises(PowerpostError, match=r'`x`.*different rows \(5 and 3\).*where = "complete\(x\)"'):
        build_missing_figure(tmp_path, text, likelihoods).check_figure()
    summary = build_missing_figure(tmp_path, text, likelihoods, where="complete(x)").build_summary()
    expected = stats.multivariate_normal(cov=np.eye(3) + 25).logpdf([1.1, 1.3, 0.9])
    assert summary["posteriors"][0]["log_evidence"] == pytest.approx(expected)
    assert summary["evidence"]["favoured"] == [True, False]


def test_the_remedy_for_different_rows_keeps_the_existing_condition(tmp_path):
    text = "dose mg,g,y\n1,A,1.1\n2,B,1.3\nNA,A,0.2\n3,,0.9\n1,A,9\n"
    likelihoods = ["normal(a, 1)", "normal(a*`dose mg` + (g == 'A'), 1)"]
    condition = "(y < 1 or y < 5) and complete(`dose mg`, g)"
    with pytest.raises(PowerpostError) as error:
        build_missing_figure(tmp_path, text, likelihoods, where="y < 1 or y < 5").check_figure()
    assert f'where = "{condition}"' in str(error.value)
    figure = build_missing_figure(tmp_path, text, likelihoods, where=condition)
    assert [problem.data.x.tolist() for problem in figure.analysis.problems] == [[1.1, 1.3]] * 2


@pytest.mark.parametrize(
    "condition", ["not complete(x)", "complete(x) or y > 1", "complete()", "complete(2*x)"]
)
def test_complete_is_refused_where_it_would_drop_the_wrong_rows(tmp_path, condition):
    with pytest.raises(PowerpostError, match=r"data.where: complete\(…\) takes names of columns"):
        build_missing_figure(tmp_path, "x,y\n1,1\nNA,2\n", ["normal(a, 1)"], where=condition)


def test_equal_observations_from_different_rows_are_refused(tmp_path):
    text = "u,v,y\n1,2,0\nNA,1,1\n3,NA,1\n2,2,0\n"
    likelihoods = ["bernoulli(logistic(a*u))", "bernoulli(logistic(a*v))"]
    with pytest.raises(PowerpostError, match=r"different rows \(3 and 3\)"):
        build_missing_figure(tmp_path, text, likelihoods).check_figure()


def test_many_parameters_against_a_point_hypothesis():
    curves = [
        {
            "model": {
                "likelihood": "normal(a + b*x + c*x**2, 0.2)",
                "prior": dict.fromkeys("abc", "normal(0, 1)"),
            }
        },
        {"model": {"likelihood": "normal(0.5*x - 0.3, 0.2)"}},
    ]
    summary = create_pipeline(kind="evidence", data=LINE["data"], curve=curves).build_summary()["evidence"]
    design = np.vander(LINE_X, 3)
    expected = stats.multivariate_normal(cov=0.04 * np.eye(9) + design @ design.T).logpdf(LINE_Y)
    mode = np.linalg.solve(0.04 * np.eye(3) + design.T @ design, design.T @ LINE_Y)
    fits = [stats.norm(line, 0.2).logpdf(LINE_Y).sum() for line in (design @ mode, 0.5 * LINE_X - 0.3)]
    assert summary["fit"] == pytest.approx(fits, abs=0.05)
    assert summary["occam_penalty"] == [
        pytest.approx(expected - fits[0], abs=0.2),
        pytest.approx(0, abs=1e-9),
    ]
    assert summary["favoured"] == [False, True]
