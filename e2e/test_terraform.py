"""The Terraform module, as the release's archive has it, passes OpenTofu and uploads a template that SAM accepts."""

import json
import os
import re
import shutil

import pytest

from harness import template
from harness.tools import CHECKOUT, installed, run, sam


def tofu(folder, *args):
    return run(installed("tofu") / "bin/tofu", f"-chdir={folder}", *args, TF_CLI_CONFIG_FILE=os.devnull)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("make", "archive-terraform", f"DIST={folder}", "VERSION=test")
    return folder


@pytest.fixture(scope="module")
def module(dist, tmp_path_factory):
    """The unpacked module and its example, initialized from a filesystem mirror alone."""
    unpacked, mirror = tmp_path_factory.mktemp("unpacked"), tmp_path_factory.mktemp("mirror")
    shutil.unpack_archive(dist / "deltasync_test_terraform.zip", unpacked)
    folder = unpacked / "terraform"

    # The provider is installed under Terraform's address for it, and OpenTofu has another.
    [provider] = installed("tofu").glob("plugins/*/hashicorp/aws/*/*")
    address = re.search(r"provider\[(.+?)\]", tofu(folder, "providers"))[1]
    version = mirror / address / provider.parent.name
    version.mkdir(parents=True)
    (version / provider.name).symlink_to(provider)
    for root in (folder, folder / "example"):
        tofu(root, "init", f"-plugin-dir={mirror}")
    return folder


@pytest.fixture(scope="module")
def applied(module, endpoint):
    """The resources that each run of the module's own tests leaves with its mock provider."""
    lines = [json.loads(line) for line in tofu(module, "test", "-json", "-verbose").splitlines()]
    return {
        line["@testrun"]: {
            each["address"]: each["values"] for each in line["test_state"]["values"]["root_module"]["resources"]
        }
        for line in lines
        if line["type"] == "test_state"
    }


def test_format():
    tofu(CHECKOUT / "terraform", "fmt", "-check", "-diff", "-recursive")


@pytest.mark.parametrize("root", [".", "example"])
def test_validate(module, root):
    assert json.loads(tofu(module / root, "validate", "-json"))["diagnostics"] == []


def test_the_uploaded_template_is_valid(applied, tmp_path):
    uploaded = tmp_path / "template.yaml"
    uploaded.write_text(applied["defaults"]["aws_s3_object.template"]["content"])
    assert "is a valid SAM Template" in sam("validate", "--lint", "--template", uploaded)


def test_the_uploaded_template_differs_only_in_naming_the_zip(applied, module, dist):
    wanted = template.parse((CHECKOUT / "template.yaml").read_text())
    wanted["Parameters"] |= {"CodeBucket": {"Type": "String"}, "CodeKey": {"Type": "String"}}
    for resource in wanted["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            resource["Properties"]["CodeUri"] = {"Bucket": {"Ref": "CodeBucket"}, "Key": {"Ref": "CodeKey"}}
    assert template.parse(applied["defaults"]["aws_s3_object.template"]["content"]) == wanted

    uploaded = module / applied["defaults"]["aws_s3_object.zip"]["source"]
    assert uploaded.read_bytes() == (dist / "deltasync_test_lambda_arm64.zip").read_bytes()


def test_only_a_new_zip_updates_the_stack(applied):
    first, same, new = (applied[name]["aws_cloudformation_stack.this"] for name in ("defaults", "events", "new_zip"))
    assert same == first
    assert new["parameters"]["CodeKey"] != first["parameters"]["CodeKey"]


def test_the_example_uses_the_templates_names():
    """validate cannot tell, since both are keys of maps."""
    stack = template.parse((CHECKOUT / "template.yaml").read_text())
    example = (CHECKOUT / "terraform/example/main.tf").read_text()
    parameters = re.findall(r"\n +([A-Z]\w+) +=", example)
    outputs = re.findall(r'outputs\["(\w+)"\]', example)
    assert set() < set(parameters) <= stack["Parameters"].keys()
    assert set() < set(outputs) <= stack["Outputs"].keys()
