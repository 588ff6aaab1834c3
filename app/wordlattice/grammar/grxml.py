"""SRGS 1.0 in its XML form."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.grammar.rules import (
    NULL,
    SPECIAL_RULES,
    Alternatives,
    Expansion,
    Reference,
    Rules,
    check_depth,
    check_size,
    check_srgs_mode,
    external,
    parse_repeat,
    parse_weight,
    series,
)

_NAMESPACE = "http://www.w3.org/2001/06/grammar"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_IGNORED_IN_HEADER = ("lexicon", "meta", "metadata", "tag")


def parse_grxml(text: str) -> Rules:
    """Parse an XML grammar. Entities are never expanded."""
    check_size(text.count("<") - text.count("</"))
    try:
        grammar = fromstring(text)
    except ParseError as error:
        raise InvalidInput(f"it is not well-formed XML: {error}") from None
    except DefusedXmlException:
        raise InvalidInput("it declares XML entities, which are never expanded; write their text in place") from None
    if grammar.tag != f"{{{_NAMESPACE}}}grammar":
        raise InvalidInput(f'an XML grammar\'s outer element is <grammar xmlns="{_NAMESPACE}">')
    if grammar.get("version") != "1.0":
        raise InvalidInput('<grammar> needs version="1.0"')
    check_srgs_mode(grammar.get("mode", "voice"), grammar.get(_LANGUAGE), 'xml:lang="en-US" to <grammar>')
    rules = Rules()
    rules.root = grammar.get("root")
    for rule in grammar:
        if _name(rule) in _IGNORED_IN_HEADER:
            continue
        if _name(rule) != "rule" or not (name := rule.get("id")):
            raise InvalidInput(f'expected <rule id="...">, got {_described(rule)}')
        try:
            if not (parts := _contents(rule, 0)):
                raise InvalidInput('it is empty; <ruleref special="NULL"/> matches nothing being said')
        except InvalidInput as error:
            raise type(error)(f"rule {quoted(name)}: {error}") from None
        rules.define(name, series(parts), rule.get("scope") == "public")
    return rules


def _name(element: Element) -> str:
    return element.tag.removeprefix(f"{{{_NAMESPACE}}}")


def _described(element: Element) -> str:
    return f"the element {quoted(element.tag.rpartition('}')[2])}"


def _words(text: str | None) -> list[Expansion]:
    """Quotes make one token of several words, which are spoken no differently."""
    if text and text.count('"') % 2:
        raise InvalidInput(f"the quotation in {quoted(text.strip())} is never closed")
    return [text.replace('"', " ")] if text and not text.isspace() else []


def _contents(element: Element, depth: int) -> list[Expansion]:
    check_depth(depth)
    parts = _words(element.text)
    for child in element:
        if _name(child) != "example":
            parts.append(_expansion(child, depth + 1))
        parts += _words(child.tail)
    return parts


def _expansion(element: Element, depth: int) -> Expansion:
    match _name(element):
        case "item":
            body, counts = series(_contents(element, depth)), element.get("repeat")
            return body if counts is None else parse_repeat(body, counts, element.get("repeat-prob"))
        case "one-of":
            stray = _words(element.text) or any(_name(item) != "item" or _words(item.tail) for item in element)
            if stray or not len(element):
                raise InvalidInput("<one-of> holds one or more <item> elements, and nothing else")
            weights = [parse_weight(item.get("weight", "1")) for item in element]
            return Alternatives([_expansion(item, depth) for item in element], weights)
        case "ruleref":
            return _reference(element.get("uri"), element.get("special"))
        case "token":
            if len(element):
                raise InvalidInput("<token> holds only text")
            return element.text or NULL
        case "tag":
            return NULL
    raise InvalidInput(f"SRGS doesn't allow {_described(element)} here")


def _reference(address: str | None, special: str | None) -> Expansion:
    if address is None and special in SPECIAL_RULES:
        return SPECIAL_RULES[special]
    if address is None or special is not None:
        raise InvalidInput('<ruleref> needs either uri="#name", or `special` set to NULL, VOID or GARBAGE')
    if not address.startswith("#"):
        raise external(address)
    return Reference(address[1:])
