"""Grammars and automata on strings, against regular expressions and against listing every sentence."""

import itertools
import re
from pathlib import Path

import pytest

import flowvision as fv
from flowvision.vision.syntax.grammar import bracketed


def strings(alphabet, longest):
    return ["".join(each) for n in range(longest + 1) for each in itertools.product(alphabet, repeat=n)]


def distance(one, other):
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        above, row = row, [i]
        for j, b in enumerate(other):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def leaves(tree):
    return "".join(tree.scan_values(lambda _: True))


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("S -> aS | aB\nB -> bB | b", "a+b+"),
        ("S -> Sb | Aa\nA -> Aa | ε", "a+b*"),
        ("<s> -> (a | b)* a (a | b){2}", "[ab]*a[ab]{2}"),
        ("<s> ::= <x> c <x>\n<x> ::= a b+\n  | b^2  # twice", "(ab+|bb)c(ab+|bb)"),
        ("word -> a{1,2} rest?\nrest -> 'bc'+", "a{1,2}(bc)*"),
    ],
)
def test_automata_accept_what_a_regular_expression_does(text, pattern):
    loose = fv.Grammar(text).automaton()
    tight = loose.deterministic()
    assert tight.is_deterministic
    for string in strings("abc", 6):
        assert loose.accepts(string) == tight.accepts(string) == bool(re.fullmatch(pattern, string)), string


def test_the_deterministic_automaton_is_the_least():
    loose = fv.Grammar("<s> -> (a | b)* a (a | b){2}").automaton()
    assert not loose.is_deterministic
    assert len(loose.deterministic().arcs) == 2**3


def sentences(rules, longest):
    found = {head: set() for head in rules}
    while True:
        before = sum(map(len, found.values()))
        for head, bodies in rules.items():
            for body in bodies:
                made = {""}
                for symbol in body:
                    ends = found.get(symbol, [symbol])
                    made = {start + end for start in made for end in ends if len(start + end) <= longest}
                found[head] |= made
        if before == sum(map(len, found.values())):
            return found["S"]


def test_random_grammars_find_the_nearest_sentence_from_any_start(random):
    def word(alphabet, longest):
        return "".join(random.choice(list(alphabet), random.integers(longest + 1)))

    for _ in range(60):
        rules = {head: [word("ab", 2), word("abSA", 3), word("abSA", 4)] for head in "SA"}
        grammar = fv.Grammar("\n".join(f"{h} -> {' | '.join(b or 'ε' for b in rules[h])}" for h in rules))
        language = sentences(rules, 6)
        for _ in range(6):
            string, closed, tolerance = word("abc", 4), random.random() < 0.5, int(random.integers(3))
            turns = [string[n:] + string[:n] for n in range(max(len(string) * closed, 1))]
            fewest = min(distance(turn, each) for turn in turns for each in language)
            parse = grammar.parse(string, closed=closed, tolerance=tolerance)
            assert (parse and parse.errors) == (fewest if fewest <= tolerance else None)
            if parse:
                assert parse.sentence in language
                assert distance(turns[parse.start], parse.sentence) == fewest
                assert leaves(parse.tree) == parse.sentence


def test_a_context_free_grammar_gives_a_tree_and_no_automaton():
    grammar = fv.Grammar("<nest> -> a <nest> b | c")
    assert bracketed(grammar.parse("aacbb").tree) == "nest(a nest(a nest(c) b) b)"
    assert grammar.parse("cbbaa") is None
    assert grammar.parse("cbbaa", closed=True).start == 3
    with pytest.raises(fv.InputError, match="not regular"):
        grammar.automaton()


def test_the_shipped_grammars_take_the_classic_sentences():
    chromosomes, digits = fv.read_grammar("chromosomes"), fv.read_grammar("digits")
    assert chromosomes.parse("babcbabdbabcbabd", closed=True).label == "submedian"
    assert chromosomes.parse("ebabcbab", closed=True).label == "telocentric"
    assert [digits.parse(each).label for each in ("aabbbc", "deeffe", "fbbbff")] == ["2", "4", "8"]
    assert digits.parse("aaabc") is None
    assert digits.automaton("8").accepts("fbbf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> a\n\nS a b", "line 3, column 3"),
        ("# note\nS -> (a | b", "line 2"),
        ("<arm> -> a\n<pair> -> <arm> c <amr>", "line 2: unknown non-terminal '<amr>'; did you mean '<arm>'"),
        ("S -> a | B\nB -> bB", "line 2: <B> never comes to an end"),
        ("%tolerence 1\nS -> a", "line 1: unknown setting"),
        ("S -> a\n%reads sideways", "line 2: %reads takes"),
        ("S -> a{3,1}", "line 1: in {3,1}"),
        ("%version 2\nS -> a", "upgrade flowvision"),
        ("%reads layout\nS -> square\n  | triangle on", "line 3: parts and relations must alternate"),
        ("# nothing", "no rules"),
    ],
)
def test_a_malformed_grammar_names_its_line(text, message):
    with pytest.raises(fv.InputError, match=re.escape(message)):
        fv.Grammar(text)


def test_files_as_windows_saves_them():
    Path("a.grammar").write_bytes("S → aS | b\r\n".encode("utf-8-sig"))
    assert fv.read_grammar("a.grammar").parse("aab")
    Path("a.grammar").write_bytes("S → b".encode("utf-16"))
    with pytest.raises(fv.InputError, match="save it as UTF-8"):
        fv.read_grammar("a.grammar")


def test_a_name_means_your_own_file_before_the_shipped_one():
    Path("digits").mkdir()
    assert fv.read_grammar("digits").classes == ["2", "4", "8"]
    Path("digits/own.grammar").write_text("own -> a")
    assert fv.read_grammar("digits").classes == ["own"]
    with pytest.raises(fv.InputError, match="shipped chromosomes, digits, houses"):
        fv.read_grammar("digit")


def test_an_inferred_grammar_generalises():
    fv.infer_grammar(["abc", "aabbc", "abbbcc", "abc"]).save("inferred.grammar")
    automaton = fv.read_grammar("inferred.grammar").automaton()
    for string in strings("abc", 6):
        assert automaton.accepts(string) == bool(re.fullmatch("a+b+c+", string))


def test_an_inferred_grammar_keeps_to_all_examples_and_counterexamples(random):
    every = strings('aB"', 4)
    for _ in range(20):
        chosen = random.choice(every, 12, replace=False).tolist()
        grammar = fv.infer_grammar(chosen[:6], chosen[6:])
        assert [bool(grammar.parse(each)) for each in chosen] == [True] * 6 + [False] * 6
    with pytest.raises(fv.InputError, match="both an example and a counterexample"):
        fv.infer_grammar(["ab"], ["ab"])
