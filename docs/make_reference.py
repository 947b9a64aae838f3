"""Write reference.md from the docstrings of the public names."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import pystanfa as sfa

PAGE = Path(__file__).with_name("reference.md")


def signature(name, function):
    """The call as one writes it: with defaults, and without annotations or `self`."""
    kept = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in kept])
    return f"{name}{plain}"


def markdown(thing):
    """A numpydoc docstring as Markdown."""
    lead, *rest = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing))
    parts = [_examples(lead)]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title == "Parameters":
            body = re.sub(r"^(\S.*?)( : .*)?\n {4}", r"- `\1`: ", body, flags=re.MULTILINE)
        parts.append(f"**{title}**\n\n{_examples(body)}")
    return "\n\n".join(parts)


def _examples(text):
    return re.sub(r"^>>>.*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE)


def members(cls, public):
    """A class's public methods and properties, except those that it has from a public base."""
    bases = [base for base in cls.__mro__[1:] if base in public]
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        if name.startswith("_") or any(
            inspect.getattr_static(b, name, None) is member for b in bases
        ):
            continue
        if isinstance(member, property | cached_property):
            yield f"#### `{cls.__name__}.{name}`\n\n{markdown(member)}"
        elif inspect.isroutine(member):
            method = getattr(cls, name)
            yield f"#### `{cls.__name__}.{signature(name, method)}`\n\n{markdown(method)}"


def page():
    public = {name: getattr(sfa, name) for name in sfa.__all__ if not name.startswith("_")}
    names = sorted(public, key=lambda name: (inspect.isclass(public[name]), name))
    parts = ["# Reference", "`make docs` writes this page from the docstrings."]
    parts.append(", ".join(f"[`{name}`](#{name.lower()})" for name in names))
    for name in names:
        thing = public[name]
        parts.append(f"## {name}")
        if not inspect.isclass(thing) or sfa.Prior in thing.__bases__:
            parts.append(f"```text\n{signature(name, thing)}\n```")
        parts.append(markdown(thing))
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            parts += members(thing, public.values())
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
