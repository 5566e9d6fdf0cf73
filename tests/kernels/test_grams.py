"""Every kind of tile, in every shape of job, against the kernels' definitions."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests import kernel_reference
from widemargin import kernels as k
from widemargin.kernels import combined, computed, indexed_tiles
from widemargin.kernels.base import block_of
from widemargin.kernels.jobs import Jobs
from widemargin.native import simd, threads


def dense(rng, n_rows):
    return rng.random((n_rows, 60)) / 4


def narrow(rng, n_rows):
    return rng.random((n_rows, 60)) * (rng.random((n_rows, 60)) < 0.1)


def wide(rng, n_rows):
    is_stored = rng.random((n_rows, 500)) < 0.9 / np.arange(1, 501) ** 0.8
    return sp.csr_array(rng.random((n_rows, 500)) * is_stored)


def signed(rng, n_rows):
    return narrow(rng, n_rows) * rng.choice([-1, 1], (n_rows, 60)) + 100


def pixels(rng, n_rows):
    return rng.integers(256, size=(n_rows, 1203)) / 255


def levels(rng, n_rows):
    return sp.csr_array(rng.integers(-2, 3, size=(n_rows, 1200)) / 8)


def words(rng, n_rows):
    rows = ["".join(rng.choice([*"abcé😀"], rng.integers(10))) for _ in range(n_rows)]
    return np.array(rows, object)[:, None]


CASES = [
    (k.Gaussian(0.7), dense, np.float32),
    (k.Gaussian(0.7), narrow, np.float32),
    (k.Gaussian(0.7), wide, np.float32),
    (k.Gaussian(0.7), signed, np.float64),
    (k.Gaussian(0.005), pixels, np.float32),
    (k.Gaussian(0.005), pixels, np.float64),
    (k.Polynomial(2, 0.01, 1.0), levels, np.float64),
    (k.Linear(), dense, np.float64),
    (k.Polynomial(3, 0.5, 1.0), wide, np.float64),
    (k.Sigmoid(0.5, -0.3), narrow, np.float64),
    (k.Laplacian(0.2), dense, np.float32),
    (k.Laplacian(0.2), signed, np.float64),
    (k.Intersection(), wide, np.float64),
    (k.ChiSquare(0.5), dense, np.float32),
    (k.ChiSquare(additive=True), wide, np.float64),
    (k.Subsequence(3, 0.6), words, np.float32),
    (k.WeightedDegree(4), words, np.float32),
    (k.Gaussian(0.7, columns=slice(50)) + 3 * k.Linear(), dense, np.float32),
    ((k.Gaussian(0.7) + k.Linear() * k.Linear()) * (0.5 * k.Gaussian(2)), dense, np.float64),
]
cases = pytest.mark.parametrize(("kernel", "make_rows", "dtype"), CASES, ids=str)


def gram_and_matrix(kernel, make_rows, dtype, n_jobs=None):
    rng = np.random.default_rng(0)
    X, Y = make_rows(rng, 50), make_rows(rng, 90)
    gram = kernel.gram(kernel.prepare(Y), X, dtype, n_jobs)
    return gram, kernel_reference.matrix(kernel, X, Y)


def jobs_of(shapes, row_size):
    """Return jobs on rows drawn with repeats, and the room that their results take."""
    rng, (heights, widths) = np.random.default_rng(1), np.array(shapes).T
    sizes = heights * row_size(widths)
    firsts = [counts.cumsum() - counts for counts in (heights, widths, sizes)]
    spans = np.column_stack([firsts[0], heights, firsts[1], widths, firsts[2]])
    targets, sources = rng.integers(50, size=heights.sum()), rng.integers(90, size=widths.sum())
    return Jobs(spans, targets, sources), sizes.sum()


def padded(width):
    return width + -width % 16


def blocks_of(jobs, matrix):
    for t, height, s, width, first in jobs.spans:
        block = matrix[np.ix_(jobs.targets[t : t + height], jobs.sources[s : s + width])]
        yield block, slice(s, s + width), first


@cases
def test_blocks_and_products_are_right_to_within_their_noise(kernel, make_rows, dtype):
    gram, matrix = gram_and_matrix(kernel, make_rows, dtype)
    error = 4 * gram.noise.max() + 1e-13
    assert error < 1e4 * np.finfo(dtype).eps * max(1, matrix.max())
    side = st.one_of(st.integers(0, 20), st.sampled_from([63, 64, 65, 129, 513, 1100]))

    @given(st.lists(st.tuples(side, side), min_size=1, max_size=3), st.integers(1, 3))
    def check(shapes, n_outputs):
        jobs, size = jobs_of(shapes, padded)
        filled = np.full(size + 1, np.nan, dtype)
        gram.fill(jobs, filled[:-1])
        assert np.isnan(filled[-1])
        for block, _, first in blocks_of(jobs, matrix):
            height, width = block.shape
            found = filled[first : first + height * padded(width)].reshape(height, padded(width))
            assert np.abs(found[:, :width] - block).max(initial=0) <= error

        jobs, size = jobs_of(shapes, lambda widths: n_outputs)
        coef, sums = (
            np.random.default_rng(2).normal(size=(n_outputs, len(jobs.sources))),
            np.ones(size),
        )
        gram.accumulate(jobs, coef, sums)
        for block, columns, first in blocks_of(jobs, matrix):
            wanted = 1 + (block @ coef[:, columns].T).ravel()
            assert_allclose(sums[first : first + len(wanted)], wanted, rtol=0, atol=40 * error)

    check()


@cases
def test_threads_change_no_bit(kernel, make_rows, dtype, monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_SHARED_NANOSECONDS", 0)
    results = []
    for n_jobs in (1, 2, 7):
        gram, _ = gram_and_matrix(kernel, make_rows, dtype, n_jobs)
        jobs, size = jobs_of([(3, 700), (18, 600), (300, 640), (70, 16)], lambda widths: 2)
        sums = np.zeros(size)
        gram.accumulate(jobs, np.sin(np.arange(2.0 * len(jobs.sources))).reshape(2, -1), sums)
        blocks = [block_of(gram, jobs.targets[:n], np.tile(jobs.sources, 3)) for n in (17, 300)]
        results.append(np.append(sums, np.vstack(blocks)))
    assert_array_equal(results[1], results[0])
    assert_array_equal(results[2], results[0])


@pytest.mark.parametrize("make_rows", [dense, narrow])
def test_a_rows_sum_is_the_same_alone_as_in_a_batch(make_rows):
    gram, _ = gram_and_matrix(k.Gaussian(0.7), make_rows, np.float64)
    jobs, size = jobs_of([(40, 1300)], lambda widths: 1)
    coef, together, alone = np.sin(np.arange(1300.0))[None], np.zeros(size), np.zeros(size)
    gram.accumulate(jobs, coef, together)
    spans = np.array([[row, 1, 0, 1300, row] for row in range(40)])
    gram.accumulate(jobs._replace(spans=spans), coef, alone)
    assert_array_equal(alone, together)


@cases
def test_a_block_of_rows_with_themselves_is_right_by_halves(kernel, make_rows, dtype, monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_SHARED_NANOSECONDS", 0)
    monkeypatch.setattr(computed, "_MIRROR_NANOSECONDS", 0)
    rng = np.random.default_rng(0)
    X, rows = make_rows(rng, 90), rng.integers(90, size=1100)
    grams = [kernel.gram(kernel.prepare(X), None, dtype, n_jobs) for n_jobs in (1, 5)]
    alone, shared = (block_of(gram, rows, rows) for gram in grams)
    assert_array_equal(shared, alone)
    wanted = kernel_reference.matrix(kernel, X, X)[np.ix_(rows, rows)]
    assert np.abs(alone - wanted).max() <= 4 * grams[0].noise.max() + 1e-13


@pytest.mark.parametrize("spoil", [lambda X: X + 1e-9, lambda X: 2 * X, np.negative, np.float32])
def test_rows_off_the_sources_grid_are_not_rounded_to_it(spoil):
    rng, kernel = np.random.default_rng(0), k.Gaussian(0.005)
    X, Y = pixels(rng, 90), pixels(rng, 90)
    assert (kernel.prepare(Y).in_bytes is not None) == simd.HAS_BYTE_PRODUCTS
    X[1] = spoil(X[1])  # a row that no sample holds
    for left, right in [(X, Y), (Y, X)]:
        wanted = kernel_reference.matrix(kernel, left, right)
        assert_allclose(kernel(left, right), wanted, rtol=1e-13)


@pytest.mark.parametrize("kernel", [k.Gaussian(0.7), k.Laplacian(0.2), k.ChiSquare(0.5)], ids=str)
@pytest.mark.parametrize("shape", [(1, 16), (2, 17), (7, 63), (600, 64)])
def test_a_lone_row_has_its_features_in_the_lanes(kernel, shape):
    rng = np.random.default_rng(0)
    X, Y = rng.random((1, shape[1])) / 4, rng.random(shape) / 4
    assert_allclose(kernel(X, Y), kernel_reference.matrix(kernel, X, Y), atol=1e-13)


def test_an_index_that_runs_out_of_room_takes_fewer_rows(monkeypatch):
    monkeypatch.setattr(indexed_tiles, "_POSTINGS_AT_ONCE", 100)
    monkeypatch.setattr(indexed_tiles, "PANEL_BYTES", 1000)
    gram, matrix = gram_and_matrix(k.Gaussian(0.7), wide, np.float64)
    for n_targets in (20, 50):
        assert_allclose(block_of(gram, np.arange(n_targets), np.arange(90)), matrix[:n_targets])


def test_a_product_holds_only_a_few_blocks_at_once():
    jobs, _ = jobs_of([(100_000, 5000), (3, 200_000)], lambda widths: 1)
    batches = list(combined._batches(jobs, 1))
    assert max(room for _, room in batches) < 2_100_000
    assert sum(pieces[:, 1] @ pieces[:, 3] for pieces, _ in batches) == 100_000 * 5000 + 600_000
