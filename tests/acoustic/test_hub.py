import os
from types import SimpleNamespace

import huggingface_hub
import pytest

from plm.acoustic.hub import load_pretrained
from plm.errors import InputError


class Pickled:
    """A model whose main branch has no safetensors."""

    @staticmethod
    def from_pretrained(name, revision="main", **_):
        assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"
        if revision == "main":
            raise OSError(f"{name} does not appear to have a file named model.safetensors")
        return revision


@pytest.mark.parametrize("parent", ["latest", "older"])
def test_only_an_existing_conversion_of_the_present_weights_is_used(monkeypatch, parent):
    class Hub:
        def list_repo_commits(self, name, revision=None):
            return [SimpleNamespace(commit_id=x) for x in (["converted", parent] if revision else ["latest"])]

        def get_repo_discussions(self, name, author, discussion_type):
            return [SimpleNamespace(git_reference="refs/pr/3")] * (author == "SFconvertbot")

    monkeypatch.setattr(huggingface_hub, "HfApi", Hub)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    if parent == "latest":
        assert load_pretrained(Pickled, "owner/model") == "refs/pr/3"
    else:
        with pytest.raises(InputError, match="a pickle is never read"):
            load_pretrained(Pickled, "owner/model")
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
