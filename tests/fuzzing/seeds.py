"""Small files of each format that the other tests have no maker for."""

import re
import struct

import kaldifst
import numpy as np
import pocketsphinx

from support.folders import arpa_text
from support.kaldi_folders import Toy, array
from support.lookahead import END, reach_of
from wordlattice.core.sniff import FST_MAGIC

TOY, CHAIN = Toy(), Toy("chain", placed=False)
ARPA = arpa_text(
    {("<s>",): (-99, -0.1), ("</s>",): (-1, None), ("<unk>",): (-2, None), ("a",): (-0.5, -0.2), ("cat",): (-0.7, -0.3)}
    | {("<s>", "a"): (-0.2, -0.1), ("a", "cat"): (-0.3, 0.1), ("cat", "</s>"): (-0.1, None)}
    | {("<s>", "a", "cat"): (-0.1, None), ("a", "cat", "</s>"): (-0.05, None)}
)
SPHINX_TABLES = slice(36, 36 + 3 * 4 * 2**16)
ABNF = """#ABNF 1.0 UTF-8;
language en; mode voice; root $a; meta "x" is 'y'; // a comment
public $a = /3/ a $b<1-2 /0.8/> {tag} | /0.5/ "the cat"!en [$GARBAGE] $NULL; /* more */
$b = (cat | hat $VOID)<0-> | in $<#b>;
"""
JSGF = """#JSGF V1.0 UTF-8 en;
grammar x.y;
public <a> = [the] (/3/ a | /1/ "the cat" {t}) <y.b>+ <NULL>;
<b> = cat* | <b> sat;
"""
GRXML = """<?xml version="1.0" encoding="UTF-8"?>
<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="en" root="a">
<rule id="a"><one-of><item weight="3">a</item><item><token>the cat</token></item></one-of>
<item repeat="1-2" repeat-prob="0.8"><ruleref uri="#b"/><tag>t</tag></item></rule>
<rule id="b" scope="public">cat <ruleref special="NULL"/></rule>
</grammar>
"""
SLF = """# Size line.
base=0 tscale=0.5 start=0 end=2 prscale=2 wdpenalty=0.5 acscale=0.1 frameshift=0.02
I=0 t=0 W=a
I=1 t=0.4 W=b
I=2 t=1 W=c
J=0 S=0 E=1 a=0.5 n=0.25 r=0.5 logmass=0.5
J=1 S=1 E=2 a=0.5 W=d
J=2 S=0 E=2 l=0.125
"""
LEXICON = ";;; comment\na 0.5 A\nab(2) [ab] A B #1\nb 1.0 0.1 1.2 0.9 b1 # note\n"
TRANSCRIPTS = ["one a cat\ntwo [noise] The hat.\n", 'id,text\none,"a, ""cat"""\n', "<s> a cat </s> (one -12)\n"]
TREE = (
    "ContextDependency 2 1 ToPdf TE 1 4 ( NULL TE -1 2 ( CE 0 CE 1 ) "
    "SE 0 [ 0 1 2 3 ] { SE -1 [ 0 ] { CE 2 CE 3 } CE 2 } TE -1 2 ( CE 4 CE 5 ) ) EndContextDependency"
)
MFCC = "--sample-frequency=8000 --num-ceps=2 --num-mel-bins=5\n--frame-length=25 --low-freq=20 --energy-floor=0\n"


def _ramp(*shape):
    return array(np.arange(1, np.prod(shape) + 1).reshape(shape) / 4)


def _mixture(size):
    return f"<DiagGMM> <WEIGHTS> {_ramp(size)} <MEANS_INVVARS> {_ramp(size, 2)} <INV_VARS> {_ramp(size, 2)} </DiagGMM>"


GMM = f"{TOY.transition_model()}<DIMENSION> 2 <NUMPDFS> 6 {' '.join(map(_mixture, (2, 1, 1, 1, 1, 1)))}"
NETWORK = CHAIN.network_model(
    """
input-node name=input dim=2
input-node name=ivector dim=2
component-node name=tdnn component=tdnn input=Sum(Offset(input, -1), Scale(0.5, ReplaceIndex(ivector, t, 0)))
component-node name=norm component=norm input=Append(tdnn, Const(1.0, 1))
component-node name=conv component=conv input=norm
component-node name=block component=block input=conv
component-node name=groups component=groups input=block
dim-range-node name=part input-node=block dim-offset=1 dim=2
component-node name=pnorm component=pnorm input=Append(part, groups)
output-node name=output input=Append(pnorm, block)
""",
    {
        "tdnn": ("TdnnComponent", f"<TimeOffsets> [ -3 0 ] <LinearParams> {_ramp(1, 4)} <BiasParams> {_ramp(1)}"),
        "norm": (
            "BatchNormComponent",
            f"<BlockDim> 2 <Epsilon> 0.001 <TargetRms> 1.0 <TestMode> T <Count> 9.0 "
            f"<StatsMean> {_ramp(2)} <StatsVar> {_ramp(2)}",
        ),
        "conv": (
            "TimeHeightConvolutionComponent",
            "<NumFiltersIn> 1 <HeightIn> 2 <HeightOut> 2 <HeightSubsampleOut> 1 <Offsets> [ 0,0 0,1 ] "
            f"<RequiredTimeOffsets> [ 0 ] <LinearParams> {_ramp(1, 2)} <BiasParams> {_ramp(1)}",
        ),
        "block": ("BlockAffineComponent", f"<NumBlocks> 2 <LinearParams> {_ramp(4, 1)} <BiasParams> {_ramp(4)}"),
        "groups": ("SumGroupComponent", "<Sizes> [ 1 3 ]"),
        "pnorm": ("PnormComponent", "<InputDim> 4 <OutputDim> 2"),
    },
    np.full(6, 0.25),
)
EXTRACTOR = {
    "final.ie": f"<IvectorExtractor> <w> [ ] <w_vec> {_ramp(2)} <M> 2 {_ramp(2, 2) * 2} "
    f"<SigmaInv> {'[ 2.0 0.5 2.0 ] ' * 2} <IvectorOffset> 10.0 </IvectorExtractor>",
    "final.dubm": _mixture(2),
    "final.mat": _ramp(2, 5),
    "global_cmvn.stats": "[\n2.5 5.0 10.0\n40.0 50.0 0.0 ]",
    "online_cmvn.conf": "--norm-vars=true --cmn-window=5 --global-frames=2",
    "splice.conf": "--left-context=1\n--right-context=0\n",
}


def kaldi_binary(text):
    """Numbers with a point are real, and the others integers. A topology must be that of `TOY`."""

    def part(field):
        if field.startswith("<Topology>"):
            entry_of = " ".join("0" * len(TOY.phones))
            hmm = "1 3 0 3 0 0.3 1 0.3 2 0.3 1 2 1 0.5 2 0.5 -1 0"
            return kaldi_binary(f"<Topology> [ 1 2 3 4 5 6 7 8 9 ] [ -1 {entry_of} ] {hmm}")[2:]
        if field.startswith("["):
            rows = np.array([row.split() for row in field[1:-1].strip().splitlines()], float)
            if rows.size and "." not in field:
                return struct.pack("<bi", 4, rows.size) + rows.astype("<i4").tobytes()
            head = b"FM " + part(str(len(rows))) + part(str(rows.shape[1])) if "\n" in field else b""
            return (head or b"FV " + part(str(rows.size))) + rows.astype("<f4").tobytes()
        if re.fullmatch(r"-?[\d.]+", field):
            return struct.pack("<bf", 4, float(field)) if "." in field else struct.pack("<bi", 4, int(field))
        return field.encode() + b" "

    fields = re.findall(r"<Topology> <.*(?=</Topology>)|\[[^\]]*\]|\S+", text, re.DOTALL)
    return b"\0B" + b"".join(b"<Topology> " if field == "<Topology>" else part(field) for field in fields)


def _fst_header(kind):
    names = b"".join(struct.pack("<i", len(name)) + name for name in (kind, b"standard"))
    return FST_MAGIC + names + struct.pack("<iiqqqq", 2, 0, 0, 0, 0, 0)


def lookahead_fst(text, folder):
    """Each line of the text is an arc with a weight, but the last: state 0 is final."""
    arcs = [tuple(map(int, line.split()[:4])) for line in text.splitlines()[:-1]]
    lexicon = kaldifst.compile(text, keep_state_numbering=True)
    kaldifst.StdConstFst(lexicon).write(str(folder / "seed.fst"))
    reach = reach_of([(*arc, 0) for arc in arcs], {0: 0})
    sets = [struct.pack("<q", len(s)) + s.tobytes() + bytes(4) for s in np.split(reach.intervals, reach.first[1:-1])]
    table = bytes([1, 0, 1, 0, 0]) + struct.pack("<iq", END, len(sets)) + b"".join(sets)
    return _fst_header(b"olabel_lookahead") + struct.pack("<i", 446681434) + (folder / "seed.fst").read_bytes() + table


def ngram_fst():
    """A bigram of words 1 and 2, whose states are no history, the start, and word 1."""
    bits = (int(row[::-1], 2) for row in ("1011000", "01101010", "101"))
    labels, weights = (0, 0, 1, 0, 1, 2, 1, 2), np.linspace(0.1, 1, 10, dtype="<f4")
    return _fst_header(b"ngram") + struct.pack("<6Q8i", 3, 4, 2, *bits, *labels) + weights.tobytes()


def sphinx_trigram(folder):
    (folder / "seed.arpa").write_text(ARPA)
    model = pocketsphinx.NGramModel.readfile(str(folder / "seed.arpa"))
    model.write(str(folder / "seed.bin"), model.str_to_type("bin"))
    return (folder / "seed.bin").read_bytes()
