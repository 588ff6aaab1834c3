"""A tiny Kaldi system, written as text. It shares no code with the product."""

import io
from typing import NamedTuple

import numpy as np
import soundfile

WORDS = ["<eps>", "a", "ab", "b", "aab", "bee"]
LEXICON = [("a", "A"), ("ab", "AB"), ("b", "B"), ("aab", "AAB"), ("bee", "B")]
PLAIN = ["sil", "A", "B"]
POSITIONS = {"_B": "begin", "_I": "internal", "_E": "end", "_S": "singleton"}
PLACED = ["sil", *(phone + end for phone in "AB" for end in POSITIONS)]
HMMS = {"chain": [[0, 1]], "skip": [[0, 1, 2], [1, 2]]}
"""The targets of each state's transitions. The state after the last ends the phone."""
MFCC = "--sample-frequency=8000  # telephone speech\n--use-energy=false\n--dither=0\n--vtln-warp=1.0\n"
SOUND = (np.random.default_rng(0).normal(0, 0.1, 24000) * np.hanning(24000) * 32768).astype(np.int16)


class Transition(NamedTuple):
    phone: str
    state: int
    target: int
    pdf: int


class Toy:
    def __init__(self, hmm="skip", placed=True):
        self.hmm, self.chain, self.placed, self.phones = HMMS[hmm], hmm == "chain", placed, PLACED if placed else PLAIN
        self.transitions = [
            Transition(phone, state, target, 2 * "sAB".index(phone[0]) + (state == target if self.chain else state))
            for phone in self.phones
            for state, targets in enumerate(self.hmm)
            for target in targets
        ]

    def transition_model(self):
        classes = "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1" if self.chain else "<PdfClass> {}"
        states = [
            f"<State> {n} {classes.format(n)} {numbers(f'<Transition> {t} {1 / len(ends)}' for t in ends)} </State>"
            for n, ends in enumerate(self.hmm)
        ]
        tuples = [
            " ".join(map(str, (self.phones.index(t.phone) + 1, t.state, *[t.pdf - 1] * self.chain, t.pdf)))
            for t in self.transitions
            if t.state == t.target
        ]
        name = "Tuples" if self.chain else "Triples"
        return "\n".join(
            [
                f"<TransitionModel> <Topology> <TopologyEntry> <ForPhones> {numbers(range(1, len(self.phones) + 1))}",
                *("</ForPhones>", *states, f"<State> {len(self.hmm)} </State> </TopologyEntry> </Topology>"),
                *(f"<{name}> {len(tuples)}", *tuples, f"</{name}>"),
                f"<LogProbs> [ 0 {'-0.7 ' * len(self.transitions)}] </LogProbs> </TransitionModel>\n",
            ]
        )

    def sounds(self, letters):
        ends = ["_S"] if len(letters) == 1 else ["_B", *["_I"] * (len(letters) - 2), "_E"]
        return [letter + end * self.placed for letter, end in zip(letters, ends, strict=True)]

    def phone_arcs(self, phone, source, target, fresh, reordered=True):
        """Arcs of (source, target, unit or None) through one phone. `fresh` yields unused states."""
        units = {(t.state, t.target): unit for unit, t in enumerate(self.transitions) if t.phone == phone}
        places = [*(next(fresh) for _ in self.hmm), target]
        arcs = [(source, places[0], None)]
        for (state, onward), unit in units.items():
            if not reordered:
                arcs.append((places[state], places[onward], unit))
            elif state != onward:
                held = next(fresh)
                arcs += [(places[state], held, unit), (held, held, units[state, state]), (held, places[onward], None)]
        return arcs

    def word_loop(self):
        arcs, fresh = [], iter(range(1, 10_000))
        for word, phones in [(None, ["sil"]), *((word, self.sounds(letters)) for word, letters in LEXICON[:4])]:
            states = [next(fresh) for _ in phones] + [0]
            arcs.append((0, states[0], None, word, 1.0 if word else 0.5))
            for phone, source, target in zip(phones, states, states[1:], strict=False):
                arcs += [(*arc, None, 0) for arc in self.phone_arcs(phone, source, target, fresh)]
        return arcs, {0: 0}

    def graph_files(self, arcs=None, finals=None):
        if arcs is None:
            arcs, finals = self.word_loop()
        lines = [f"{s} {t} {0 if u is None else u + 1} {WORDS.index(w or '<eps>')} {cost}" for s, t, u, w, cost in arcs]
        number = {phone: n for n, phone in enumerate(self.phones, 1)}
        files = {
            "HCLG.fst": "\n".join(lines + [f"{state} {cost}" for state, cost in finals.items()]),
            "words.txt": "".join(f"{word} {n}\n" for n, word in enumerate(WORDS)),
            "phones.txt": "".join(f"{phone} {n}\n" for n, phone in enumerate(["<eps>", *self.phones, "#0"])),
        }
        if self.placed:
            places = (f"{n} {POSITIONS.get(phone[-2:], 'nonword')}\n" for phone, n in number.items())
            return files | {"phones/word_boundary.int": "".join(places)}
        entries = (f"{WORDS.index(w)} {WORDS.index(w)} {numbers(map(number.get, letters))}\n" for w, letters in LEXICON)
        return files | {"phones/align_lexicon.int": "".join(entries) + "0 0 1\n"}

    def gmm_model(self, width=39, seed=0):
        """The model's text, and each pdf's weights, means and variances."""
        rng = np.random.default_rng(seed)
        mixtures = [
            (rng.dirichlet([1] * size), rng.normal(0, 3, (size, width)), rng.uniform(5, 50, (size, width)))
            for size in (1, 3, 200, 2, 300, 1)
        ]
        gmms = (
            f"<DiagGMM> <WEIGHTS> {array(weights)} <MEANS_INVVARS> {array(means / variances)} "
            f"<INV_VARS> {array(1 / variances)} </DiagGMM>\n"
            for weights, means, variances in mixtures
        )
        return f"{self.transition_model()}<DIMENSION> {width} <NUMPDFS> 6 {''.join(gmms)}", mixtures

    def network_model(self, nodes, components, priors=()):
        """`components` gives each name its type and its fields."""
        listed = (
            f"<ComponentName> {name} <{kind}> {fields} </{kind}>\n" for name, (kind, fields) in components.items()
        )
        return (
            f"{self.transition_model()}<Nnet3>\n{nodes.strip()}\n\n<NumComponents> {len(components)}\n{''.join(listed)}"
            f"</Nnet3> <LeftContext> 0 <RightContext> 0 <Priors> {array(np.array(priors))}"
        )


def numbers(values):
    return " ".join(map(str, values))


def array(values):
    rows = numbers(values.tolist()) if values.ndim == 1 else "\n" + "\n".join(map(numbers, values.tolist()))
    return f"[ {rows} ]\n"


def write_files(folder, files, inside=""):
    for name, content in files.items():
        (path := folder / inside / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


TOY, CHAIN = Toy(), Toy("chain")
GMM, MIXTURES = TOY.gmm_model()
FLAT = TOY.graph_files() | {"final.mdl": GMM, "conf/mfcc.conf": MFCC}
WEIGHTS = np.random.default_rng(1).normal(0, 0.1, (6, 26))
NODES = """
input-node name=input dim=13
component-node name=affine component=affine input=Append(Offset(input, -2), Offset(input, 1))
output-node name=output input=affine objective=linear
"""
AFFINE = {"affine": ("AffineComponent", f"<LinearParams> {array(WEIGHTS)} <BiasParams> {array(np.zeros(6))}")}
VOSK = {f"graph/{name}": text for name, text in CHAIN.graph_files().items()}
VOSK |= {"am/final.mdl": CHAIN.network_model(NODES, AFFINE), "conf/mfcc.conf": MFCC}


def wav(samples=SOUND, rate=8000):
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


def scores(recognizer, samples=SOUND):
    return np.vstack(list(recognizer.observe_audio(wav(samples)).blocks))
