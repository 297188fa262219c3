"""A checkpoint's files: in a folder, or on the hub and then in its cache."""

import re
from pathlib import Path

from lispllm.checkpoints.checkpoint import CheckpointError

ALIASES = {
    "distilgpt2": "distilbert/distilgpt2",
    **{f"gpt2{size}": f"openai-community/gpt2{size}" for size in ("", "-medium", "-large", "-xl")},
}
HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def origin(self) -> dict[str, str]:
        return {"folder": str(self.path.resolve())}

    def find(self, *names: str) -> Path | None:
        """The first of these files that the checkpoint has."""
        return next((self.path / name for name in names if (self.path / name).is_file()), None)


class Repository(Folder):
    """One revision of a hub model. Only files that the cache lacks are asked of the network."""

    def __init__(self, repository: str, revision: str | None = None) -> None:
        from huggingface_hub.constants import HF_HUB_CACHE

        if not HUB_ID.fullmatch(repository) or not re.fullmatch("[0-9a-f]*", revision or ""):
            raise CheckpointError("this is not a Hugging Face model id and revision")
        # The cache's layout is documented, and importing the library's own look-up takes 0.2 s.
        cache = Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"))
        if not revision and (cache / "refs" / "main").is_file():
            revision = (cache / "refs" / "main").read_text().strip()
        self.repository, self.revision = repository, revision
        self.path = cache / "snapshots" / (revision or "main")

    @property
    def origin(self) -> dict[str, str]:
        return {"hub": self.repository, "revision": self.path.name}

    def find(self, *names: str) -> Path | None:
        return super().find(*names) or next(filter(None, map(self._download, names)), None)

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        try:
            # With no network this fails at once, where a download retries for half a minute.
            get_hf_file_metadata(hf_hub_url(self.repository, name, revision=self.revision))
            path = Path(hf_hub_download(self.repository, name, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError:
            raise CheckpointError(
                "the model is gated: accept its terms on Hugging Face, then run `hf auth login`"
            ) from None
        except errors.RevisionNotFoundError:
            raise CheckpointError(f"the hub has no revision {self.revision} of it") from None
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise unknown_model() from None
        except Exception as error:  # the transport, and so its errors, differ between releases
            raise CheckpointError(
                f"it is no local file or folder, and {name} is not in the cache and cannot be "
                f"downloaded. Check the name and the network ({error})"
            ) from None
        self.path = path.parent
        self.revision = self.path.name  # so that every file comes from the same commit
        return path


def unknown_model() -> CheckpointError:
    return CheckpointError(
        "no such model. Give shakespeare, gpt2, distilgpt2, a Hugging Face id such as "
        "EleutherAI/pythia-70m, a checkpoint folder or an image file"
    )
