import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from webnn_py.compiler.index import Atom, combine, flatten, of, reshape, unflatten


def evaluate(index, values):
    def atom_value(atom):
        if atom.dividend is None:
            return values[atom]
        dividend = evaluate(atom.dividend, values)
        assert dividend >= 0  # a kernel divides unsigned numbers
        return divmod(dividend, atom.divisor)[atom.quotient is not None]

    total = index.constant + sum(factor * atom_value(atom) for atom, factor in index.terms)
    assert index.low <= total <= index.high
    return total


def test_division_agrees_with_integers(random_settings):
    terms = st.lists(st.tuples(st.integers(1, 9), st.integers(-24, 24), st.integers(0, 9)), max_size=3)

    @random_settings(1000)
    @given(terms, st.integers(-30, 30), st.lists(st.integers(1, 12), min_size=1, max_size=3))
    def run(terms, constant, divisors):
        values = {Atom(high, 0, False): min(value, high) for high, _, value in terms}
        index = combine([(of(atom), term[1]) for atom, term in zip(values, terms, strict=True)], constant)
        for divisor in divisors:
            quotient, remainder = divmod(index, divisor)
            assert (evaluate(quotient, values), evaluate(remainder, values)) == divmod(evaluate(index, values), divisor)
            index = quotient + remainder * 2

    run()


def test_flattening_undoes_unflattening_with_no_division_left():
    position = of(Atom(3 * 5 * 7 - 1, 0, False))
    assert flatten(unflatten(position, [3, 1, 5, 7]), [3, 1, 5, 7]) == position


def test_a_reshape_finds_the_same_element():
    atoms = [Atom(size - 1, 0, False) for size in (4, 1, 6, 5)]
    moved = reshape(tuple(map(of, atoms)), (4, 1, 6, 5), (3, 8, 1, 5))
    assert moved[3] == of(atoms[3])
    for flat, at in enumerate(np.ndindex(4, 1, 6, 5)):
        values = dict(zip(atoms, at, strict=True))
        assert tuple(evaluate(index, values) for index in moved) == np.unravel_index(flat, (3, 8, 1, 5))
