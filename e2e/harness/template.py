"""Reads a CloudFormation template, with tags such as !Ref in their long form."""

import json
from typing import Any

import yaml

from harness.tools import CHECKOUT


def intrinsic(loader: yaml.SafeLoader, name: str, node: yaml.Node) -> dict[str, object]:
    argument: object = node.value
    if isinstance(node, yaml.SequenceNode):
        argument = loader.construct_sequence(node)
    elif isinstance(node, yaml.MappingNode):
        argument = loader.construct_mapping(node)
    elif name == "GetAtt":
        argument = node.value.split(".", 1)
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": argument}


yaml.SafeLoader.add_multi_constructor("!", intrinsic)


def parse(text: str) -> Any:
    return yaml.safe_load(text)


def part(*resources: str) -> str:
    """Returns a template with only these resources of template.yaml."""
    whole = parse((CHECKOUT / "template.yaml").read_text())
    chosen = {name: whole["Resources"][name] for name in resources}
    return json.dumps({"Parameters": whole["Parameters"], "Conditions": whole["Conditions"], "Resources": chosen})
