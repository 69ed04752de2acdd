"""Random call sequences against a simple model, for any `player` that can make the calls.

A player's `call(name, *arguments)` returns ["ok", value] or [the error's name, its message]. Tensors, graphs and
reads are numbered in the order that they were asked for.
"""

from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

PICK = st.integers(0, 99)
LENGTH = st.sampled_from([3, 3, 1, 2, 5, 20])
MOSTLY = st.sampled_from([True, True, True, False])
INVALID, TYPE, UNSUPPORTED = "InvalidStateError", "TypeError", "NotSupportedError"


@dataclass
class Tensor:
    readable: bool
    writable: bool
    exportable: bool
    length: int = 3
    value: int = 0
    destroyed: bool = False
    lent: bool = False


def machine(player):
    class Sequences(RuleBasedStateMachine):
        @initialize(gpu=MOSTLY, given=st.booleans())
        def open(self, gpu, given):
            """A GPU context that is not `given` the player's device is on a shared one, until it moves."""
            self.on_own_device = gpu and given
            self.gpu, self.lost, self.tensors, self.graphs, self.reads = gpu, False, [], [], []
            assert player.call("open", gpu, given) == ["ok", gpu]
            for _ in range(2):
                self.create(True, True, self.on_own_device)
            self.build(1, True)

        def expect(self, call, *faults):
            """Make a call, which must raise one of the errors whose condition holds, and succeed if none does."""
            allowed = {error for holds, error in [(self.lost, INVALID), *faults] if holds} or {"ok"}
            outcome = player.call(*call)
            assert outcome[0] in allowed, (call, outcome)
            return outcome[0] == "ok"

        def tensor(self, pick):
            return pick % len(self.tensors), self.tensors[pick % len(self.tensors)]

        @rule(readable=MOSTLY, writable=MOSTLY, exportable=st.booleans(), length=LENGTH)
        def create(self, readable, writable, exportable, length=3):
            call = "create", readable, writable, exportable, length
            if self.expect(call, (exportable and not self.gpu, UNSUPPORTED)):
                self.tensors.append(Tensor(readable, writable, exportable, length))
                self.on_own_device |= exportable

        @precondition(lambda self: self.gpu and not self.on_own_device and not self.lost)
        @rule(pick=PICK, value=st.integers(1, 1000), loss=st.sampled_from([None, "device", "context"]))
        def move(self, pick, value, loss):
            """Begin a move with a read in flight, and before it ends write, read and perhaps destroy something."""
            number, x = self.tensor(pick)
            self.begin_read(number)
            busy = x.readable and x.writable and not x.destroyed
            outcome = player.call("move", number, value if busy else 0, loss)
            if busy:
                x.value = value
                self.reads.append((x, value, set()))
            assert outcome[0] in ({"ok", INVALID} if loss else {"ok"}), outcome
            self.lost = player.call("isLost")[1]
            if outcome[0] == "ok":
                self.tensors.append(Tensor(True, True, True))
                self.on_own_device = True
            # If the device went first, the context stayed where it was. Otherwise it went with the device.
            assert self.lost == bool(loss) or (loss == "device" and outcome[0] == INVALID)
            if loss == "device":  # That was a race, and Hypothesis needs the same rules to apply after either end.
                self.begin_read(number)
                self.finish_reads()
                self.destroy(0, "context")

        @rule(addend=st.integers(1, 9), named=st.booleans())
        def build(self, addend, named):
            """A `named` graph takes any length."""
            if self.expect(("build", addend, named)):
                self.graphs.append((addend, named))

        @rule(pick=PICK, value=st.integers(1, 1000))
        def write(self, pick, value):
            number, x = self.tensor(pick)
            if self.expect(("write", number, value), (x.destroyed, INVALID), (x.lent or not x.writable, TYPE)):
                x.value = value

        @rule(picks=st.tuples(PICK, PICK, PICK))
        def dispatch(self, picks):
            graph, (source, x), (target, y) = picks[0] % len(self.graphs), *map(self.tensor, picks[1:])
            unfit = x is y or x.destroyed or y.destroyed or x.lent or y.lent
            addend, named = self.graphs[graph] or (None, True)
            unfit |= x.length != y.length or not (named or x.length == 3)
            if self.expect(("dispatch", graph, source, target), (addend is None, INVALID), (unfit, TYPE)):
                y.value = x.value + addend

        @precondition(lambda self: self.graphs[0] and not self.lost)
        @rule(lengths=st.lists(LENGTH, min_size=1, max_size=3), value=st.integers(1, 1000))
        def change_sizes(self, lengths, value):
            """With no wait between them: for each length, write, dispatch, read, and write the input again."""
            pairs = []
            for length in lengths:
                for _ in range(2):
                    self.create(True, True, False, length)
                pairs.append([len(self.tensors) - 2, len(self.tensors) - 1])
            assert player.call("burst", pairs, value)[0] == "ok"
            for x, y in self.tensors_of(pairs):
                x.value, y.value = -value, value + 1
                self.reads.append((y, y.value, set()))

        def tensors_of(self, pairs):
            return [(self.tensors[source], self.tensors[target]) for source, target in pairs]

        @rule(pick=PICK)
        def begin_read(self, pick):
            number, x = self.tensor(pick)
            faults = [(self.lost or x.destroyed, INVALID), (x.lent or not x.readable, TYPE)]
            assert player.call("beginRead", number)[0] == "ok"
            self.reads.append((x, x.value, {error for holds, error in faults if holds}))

        @precondition(lambda self: self.reads)
        @rule()
        def finish_reads(self):
            for x, value, errors in self.reads:
                outcome = player.call("finishRead")
                if errors:
                    assert outcome[0] in errors, outcome
                elif outcome != ["ok", [value] * x.length]:  # a later destroy may have overtaken it
                    assert outcome[0] == INVALID, (outcome, value)
                    assert self.lost or x.destroyed, outcome
            self.reads = []

        @rule(pick=PICK)
        def export(self, pick):
            number, x = self.tensor(pick)
            if x.exportable:
                player.call("settle")  # A tensor cannot be lent while a dispatch on it waits for a compile.
            if self.expect(("export", number), (x.destroyed or not x.exportable, TYPE)):
                x.lent = True

        @precondition(lambda self: any(x.lent for x in self.tensors))
        @rule(value=st.integers(1, 1000))
        def write_and_give_back(self, value):
            number, x = next((number, x) for number, x in enumerate(self.tensors) if x.lent)
            assert player.call("giveBack", number, 0 if self.lost else value)[0] == "ok"
            x.value, x.lent = value, False

        @rule(pick=PICK, what=st.sampled_from(["tensor"] * 5 + ["graph"] * 3 + ["context", "device"]))
        def destroy(self, pick, what):
            number = pick % len(self.graphs if what == "graph" else self.tensors)
            if what == "device" and not self.on_own_device:
                what = "context"
            assert player.call("destroy", what, number)[0] == "ok"
            if what == "tensor":
                self.tensors[number].destroyed = True
            elif what == "graph":
                self.graphs[number] = None
            else:
                self.lost = True

        def teardown(self):
            if hasattr(self, "reads"):
                for number in range(len(self.tensors)):
                    self.begin_read(number)
                self.finish_reads()
                assert player.call("destroy", "context", 0)[0] == "ok"

    return Sequences
