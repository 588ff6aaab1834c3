import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.fst.determinize import determinize
from wordlattice.fst.fst import Acceptor, NoSentences
from wordlattice.grammar.parse import is_grammar, parse_grammar
from wordlattice.grammar.sentences import SentenceTester, sample
from wordlattice.grammar.to_fsa import expand

ABNF = "#ABNF 1.0;\nlanguage en;\nroot $a;\n"
JSGF = "#JSGF V1.0;\ngrammar g;\n"
XML = '<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="en" root="a">{}</grammar>'
LONGEST = 4
SENTENCES = [words for length in range(LONGEST + 1) for words in itertools.product("xy", repeat=length)]


def read_grammar(source):
    return determinize(expand(parse_grammar(source)))


def chance(grammar, sentence):
    return math.exp(-SentenceTester(read_grammar(grammar))(sentence.split()).cost)


def random_tree(rng, rules, depth):
    kind = rng.choice(["word", "word", "rule", "null"] if depth == 0 else ["series", "choice", "choice", "repeat"])
    if kind == "repeat":
        least = rng.randint(0, 2)
        most = rng.choice([None, least, least + 1, least + 2])
        return kind, random_tree(rng, rules, rng.randrange(depth)), least, most, rng.choice([0.2, 0.5, 0.7])
    if depth:
        return kind, [
            (random_tree(rng, rules, rng.randrange(depth)), rng.randint(1, 3)) for _ in range(rng.randint(2, 3))
        ]
    return kind, rng.choice("xy" if kind == "word" else rules)


def as_abnf(tree):
    match tree:
        case "repeat", body, least, most, again:
            return f"({as_abnf(body)}) <{least}-{'' if most is None else most} /{again}/>"
        case "series", parts:
            return " ".join(f"({as_abnf(part)})" for part, _ in parts)
        case "choice", options:
            return " | ".join(f"/{weight}/ ({as_abnf(option)})" for option, weight in options)
    return {"word": tree[1], "rule": f"${tree[1]}", "null": "$NULL"}[tree[0]]


def as_xml(tree):
    match tree:
        case "repeat", body, least, most, again:
            return f'<item repeat="{least}-{"" if most is None else most}" repeat-prob="{again}">{as_xml(body)}</item>'
        case "series", parts:
            return " ".join(as_xml(part) for part, _ in parts)
        case "choice", options:
            items = "".join(f'<item weight="{weight}">{as_xml(option)}</item>' for option, weight in options)
            return f"<one-of>{items}</one-of>"
    return {"word": tree[1], "rule": f'<ruleref uri="#{tree[1]}"/>', "null": '<ruleref special="NULL"/>'}[tree[0]]


def best_of(pairs):
    return dict(sorted((pair for pair in pairs if len(pair[0]) <= LONGEST), key=lambda pair: pair[1]))


def joined(one, other):
    return best_of((a + b, p * q) for a, p in one.items() for b, q in other.items())


def derived(tree, known):
    """Each short sentence with the probability of its likeliest derivation."""
    match tree:
        case "repeat", body, least, most, again:
            once, so_far, found = derived(body, known), {(): 1}, []
            for count in range(least + LONGEST + 1 if most is None else most + 1):
                share = again ** (count - least) * (1 if count == most else 1 - again)
                found += [(words, p * share) for words, p in so_far.items() if count >= least]
                so_far = joined(so_far, once)
            return best_of(found)
        case "series", parts:
            so_far = {(): 1}
            for part, _ in parts:
                so_far = joined(so_far, derived(part, known))
            return so_far
        case "choice", options:
            whole = sum(weight for _, weight in options)
            return best_of((s, p * weight / whole) for o, weight in options for s, p in derived(o, known).items())
    return known[tree[1]] if tree[0] == "rule" else {(tree[1],) * (tree[0] == "word"): 1}


def test_random_grammars_give_each_sentence_its_best_derivations_probability():
    compared = recursive = 0
    for seed in range(400):
        rng = random.Random(seed)
        trees = {name: random_tree(rng, "abc" if seed % 2 else later, 2) for name, later in (("a", "bc"), ("b", "c"))}
        trees["c"] = (
            "choice",
            [(("word", "x"), 1), (("series", [(("word", "y"), 1), (("rule", "c"), 1)][:: rng.choice([1, -1])]), 2)],
        )
        known, earlier = {name: {} for name in trees}, None
        abnf = ABNF + "".join(f"${name} = {as_abnf(tree)};\n" for name, tree in trees.items())
        xml = XML.format("".join(f'<rule id="{name}">{as_xml(tree)}</rule>' for name, tree in trees.items()))
        try:
            acceptors = read_grammar(abnf), read_grammar(xml)
        except NoSentences:
            acceptors = ()
        except InvalidInput as error:
            assert seed % 2 and "not finite-state" in str(error)
            continue
        while known != earlier:
            known, earlier = {name: derived(tree, known) for name, tree in trees.items()}, known
        assert acceptors or not known["a"]
        for acceptor in acceptors:
            assert acceptor.arcs["label"].all()
            found = [math.exp(-SentenceTester(acceptor)(words).cost) for words in SENTENCES]
            assert found == pytest.approx([known["a"].get(words, 0) for words in SENTENCES], rel=1e-3), abnf
        compared, recursive = compared + 1, recursive + ("$a" in abnf.partition("$a =")[2])
    assert compared > 250 and recursive > 10


@pytest.mark.parametrize("seed", range(20))
def test_merging_keeps_every_cost_of_a_random_acceptor(seed):
    rng, states = np.random.default_rng(seed), 6
    source = np.r_[np.arange(states - 1), rng.integers(states, size=12), np.full(70 * (seed % 2), 2)]
    target = np.r_[np.arange(1, states), rng.integers(states, size=len(source) - states + 1)]
    label, cost = rng.integers(3, size=len(source)), rng.uniform(0, 3, len(source))
    label[-60:] = np.maximum(label[-60:], seed % 2)
    final = np.r_[np.full(states - 2, np.inf), 1, 0.5]
    merged = determinize(Acceptor.of(["", "x", "y"], source, target, label, cost, final))
    for words in SENTENCES:
        best = {(0, 0): 0.0}
        for _, (p, q, read, weight) in itertools.product(range(30), zip(source, target, label, cost, strict=True)):
            for at in range(len(words) + 1):
                if (p, at) in best and (read == 0 or words[at : at + 1] == (" xy"[read],)):
                    onward = q, at + (read > 0)
                    best[onward] = min(best.get(onward, math.inf), best[p, at] + weight)
        expected = min(best.get((state, len(words)), math.inf) + final[state] for state in range(states))
        assert SentenceTester(merged)(words).cost == pytest.approx(expected, abs=1e-3)


def test_phrases_share_their_beginnings():
    acceptor = read_grammar(JSGF + f"public <a> = {' | '.join(f'call name{n} now' for n in range(500))};")
    assert len(acceptor.leaving(0)) == 1 and len(acceptor.arcs) == 1001


def test_a_long_list_after_optional_words_is_not_copied():
    names, songs = (" | ".join(form.format(n) for n in range(1000)) for form in ("a{0} [b{0}]", "c{0}"))
    acceptor = read_grammar(JSGF + f"public <a> = ({names}) ({songs});")
    assert len(acceptor.arcs) < 5000
    assert SentenceTester(acceptor)(["a7", "c9"]).cost == pytest.approx(math.log(2e6), abs=1e-3)


def test_a_grammar_with_no_small_deterministic_form_is_still_read():
    grammar = ABNF + "$a = (x | y)<0-> x (x | y)<40>;"
    assert chance(grammar, "y x" + " y" * 40) > 0 and chance(grammar, "x y" + " y" * 40) == 0


@pytest.mark.parametrize(
    ("rules", "sentence", "expected"),
    [
        ("public <a> = /3/ x | /1f/ y | /0/ z;", "x", 0.75),
        ("public <a> = /3/ x | /1f/ y | /0/ z;", "z", 0),
        ("public <a> = x+ [y] z*;", "x x", 1 / 16),
        ("public <a> = x; public <b> = y; <c> = z;", "y", 0.5),
        ("public <a> = x; public <b> = y; <c> = z;", "z", 0),
        ('public <a> = "new  york" {a \\} b} <g.b>; <b> = "\\"x" <NULL>;', 'New York "x', 1),
        ("public <a> = x <VOID> | y // | z\n /* | w */;", "y", 0.5),
        ("public <a> = x | x <a> <tagged>; <tagged> = <NULL> {t};", "x x", 0.25),
        ("public <a> = <GARBAGE> help;", "do please help", 1 / 8),
    ],
)
def test_jsgf(rules, sentence, expected):
    assert chance(JSGF + rules, sentence) == pytest.approx(expected, rel=1e-4)


def test_samples_follow_the_weights():
    acceptor = expand(parse_grammar(ABNF + "$a = /3/ x | /1/ y z<0-1 /0.8/>;"))
    counts = Counter(map(" ".join, itertools.islice(sample(acceptor, np.random.default_rng(0)), 4000)))
    assert {text: count / 4000 for text, count in counts.items()} == pytest.approx(
        {"x": 0.75, "y z": 0.2, "y": 0.05}, abs=0.02
    )


@pytest.mark.parametrize(
    "clean",
    [
        ABNF + "$a = é\n\t| y;\n",
        JSGF + "public <a> = é // c\n| y;",
        XML.format('\n<rule id="a"><one-of>\n<item>é</item><item>y</item></one-of></rule>'),
    ],
)
def test_a_grammar_reads_the_same_however_it_is_saved(clean):
    for text in (clean, clean.replace("\n", "\r\n"), clean.replace("\n", "\r"), "\n\n" + clean.replace("\n", " \n\n")):
        for saved in (text, "\ufeff" + text, text.encode(), text.encode("utf-8-sig"), text.encode("utf-16")):
            assert chance(saved, "é") == pytest.approx(0.5)
        assert is_grammar(text.encode("utf-16")) and not is_grammar(b"<s> a sentence </s>")
    with pytest.raises(InvalidInput, match="save it as UTF-8"):
        read_grammar(clean.encode("latin-1"))


DOUBLING = "".join(f"$r{n} = $r{n + 1} $r{n + 1};" for n in range(60))
ENTITIES = '<!DOCTYPE grammar [<!ENTITY e "x x x">]>'


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        ("yes | no", "a grammar begins with"),
        ("", "a grammar begins with"),
        (ABNF + "$a = x $a y | z;", "'a' leads back to itself .* not finite-state"),
        (ABNF + "$a = x | $b y; $b = z $a;", "not finite-state"),
        (ABNF + "$a = $citty; $city = x;", "'citty' is not defined; did you mean 'city'"),
        (ABNF + "$a = $<other.gram#b>;", "line 4: 'other.gram#b' is another grammar, which is never fetched"),
        (ABNF + "\n$a = (x | y;", r"line 5: expected `\)`, got ';'"),
        (ABNF + "$a = x+;", "reserved in ABNF"),
        (ABNF + "$a = x<3-2>;", "counts down"),
        (ABNF + "$a = /-1/ x | y;", "a weight"),
        (ABNF + "$a = x /* y;", "comment is never closed"),
        (ABNF + "$a = x $a;", "accepts no sentence"),
        (JSGF + "import <other.*>;", "never fetched"),
        (JSGF + "public <a> = <other.b>;", "never fetched"),
        (JSGF + "<a> = x;", "no rule to start from"),
        (XML.format('<rule id="a"><ruleref uri="other.grxml"/></rule>'), "rule 'a': .* never fetched"),
        (XML.format('<rule id="a"><one-of>x</one-of></rule>'), "one or more <item>"),
        (XML.format("<rule>"), "not well-formed XML: .* line 1"),
        (ENTITIES + XML.format('<rule id="a">&e;</rule>'), "entities"),
        (b"#ABNF 1.0 hex;\n", "encoding 'hex' is unknown"),
    ],
)
def test_a_bad_grammar_is_refused_with_the_cause(grammar, message):
    with pytest.raises(InvalidInput, match=message):
        read_grammar(grammar)


@pytest.mark.parametrize(
    "grammar",
    [
        ABNF + "$a = x<999999999>;",
        ABNF + "$a = (($NULL<999>)<999>)<999>;",
        ABNF + f"$a = $r0; {DOUBLING} $r60 = x;",
        ABNF + f"$a = {'(' * 5000} x {')' * 5000};",
        ABNF + f"$a = {'x' * 201};",
        ABNF + f"$a = {' '.join(f'[w{n}]' for n in range(3000))};",
        XML.format(f'<rule id="a">{"<item>" * 5000} x {"</item>" * 5000}</rule>'),
        ABNF + " " * (4 << 20),
    ],
    ids=range(8),
)
def test_a_grammar_that_explodes_is_refused(grammar):
    with pytest.raises(TooLarge):
        read_grammar(grammar)


def test_a_long_chain_of_rules_and_the_deepest_nesting_are_read():
    chain = "".join(f"$r{n} = x $r{n + 1};" for n in range(3000))
    assert chance(ABNF + f"$a = $r0; {chain} $r3000 = y;", "x " * 3000 + "y") == 1
    assert chance(ABNF + f"$a = {'[x | y ' * 100} $b {']<1>' * 100} $a | z; $b = y;", "z") > 0.49
