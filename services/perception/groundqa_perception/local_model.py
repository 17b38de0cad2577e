"""Evaluating an `hf:NAME` model, which runs in this process."""

import hashlib
import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from groundqa.chat.catalog import LOCAL_PREFIX, Prices
from groundqa.chat.client import RequestRefused
from groundqa.chat.reply import Reply
from groundqa.errors import FrameError, InputError
from groundqa.files.images import decode_image
from groundqa.scoring.store import Setup

_SMOLVLM_TYPES = ("idefics3", "smolvlm")
MAX_DRAFT_TOKENS = 3
_Completion = tuple[int, list[int]]  # how many tokens were read, and those that were written


class LocalAnswerer:
    """A transformers image-text-to-text model, decoded greedily."""

    batch_size = 8

    def __init__(self, name: str) -> None:
        self._name = name
        self._location = name.removeprefix(LOCAL_PREFIX)
        if not self._location.strip():
            raise InputError("name a model, as in hf:HuggingFaceTB/SmolVLM-256M-Instruct")
        # A small budget: small models can repeat themselves for minutes on a CPU.
        self.setup = Setup(model=name, max_tokens=64)
        self.prices: Prices | None = None
        self.queue = socket.gethostname()  # all the models on a machine share its processors
        self._lock = threading.Lock()
        self._model: Any = None
        self._processor: Any = None
        self._ends: list[int] = []
        self._draft: list[int] = []
        self._shares_prefixes = False
        self._trees: dict[tuple[bytes, ...], Any] = {}  # those of the latest two sets of images

    @property
    def source(self) -> str:
        """A checkpoint that is saved again in the same folder is another model."""
        weights = sorted(Path(self._location).glob("*.safetensors"))
        return json.dumps([(str(path.resolve()), path.stat().st_mtime_ns) for path in weights])

    @cached_property
    def weights(self) -> str | None:
        """A hub model's commit, or a digest of the sizes and change times of a folder's files."""
        folder = Path(self._location)
        if not folder.is_dir():
            return _hub_commit(self._location)
        if (folder / "adapter_config.json").exists():  # its base model lies elsewhere
            return None
        stats = {path.name: path.stat() for path in sorted(folder.iterdir()) if path.is_file()}
        # Unlike the time of modification, that of change cannot be copied from another file.
        stamps = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()]
        return f"files-{hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:16]}"

    def answer(
        self, prompts: Sequence[str], images: Sequence[bytes], max_tokens: int
    ) -> list[Reply]:
        try:
            import torch
            import transformers  # noqa: F401
        except ImportError as error:
            raise InputError(
                f"running {self._name} here needs {error.name}; install the `models` extra, "
                "as with `pip install '.[models]'`"
            ) from None

        with self._lock, torch.inference_mode():
            if self._model is None:
                self._load()
            started = time.monotonic()
            texts = [self._chat_text(prompt, len(images)) for prompt in prompts]
            if self._shares_prefixes:
                completions = self._complete_together(texts, images, max_tokens)
            else:
                completions = [self._complete(text, images, max_tokens) for text in texts]
            return [
                Reply(
                    text=self._processor.decode(written, skip_special_tokens=True),
                    truncated=len(written) >= max_tokens and written[-1] not in self._ends,
                    input_tokens=read,
                    output_tokens=len(written),
                    model=self.weights,
                    latency_s=time.monotonic() - started,
                )
                for read, written in completions
            ]

    def _complete(self, text: str, images: Sequence[bytes], max_tokens: int) -> _Completion:
        inputs = self._inputs(text, images)
        read = inputs["input_ids"].shape[1]
        tokens = self._model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        return read, tokens[0, read:].tolist()

    def _complete_together(
        self, texts: list[str], images: Sequence[bytes], max_tokens: int
    ) -> list[_Completion]:
        from groundqa_perception.token_tree import TokenTree

        mark, tokenizer = str(self._processor.image_token), self._processor.tokenizer
        if any(text.count(mark) != len(images) for text in texts):
            raise RequestRefused(f"{self._name} cannot take a prompt that holds {mark}")
        end = texts[0].rfind(mark) + len(mark) if images else 0
        # Taken out while in use, so that an interrupted one is never used again.
        if not (tree := self._trees.pop(tuple(images), None)):
            head = (
                self._inputs(texts[0][:end], images)
                if images
                else tokenizer("", return_tensors="pt")
            )
            tree = TokenTree(self._model, dict(head))
        prompts = [tokenizer.encode(text[end:], add_special_tokens=False) for text in texts]
        replies = tree.complete(prompts, self._ends, max_tokens, self._draft)
        if len(replies) > 1:
            self._draft = _common_start(replies)
        # Two are kept, since a frame's cases alternate with their mirrored twins.
        self._trees = dict([*list(self._trees.items())[-1:], (tuple(images), tree)])
        return [
            (tree.trunk_length + len(p), reply) for p, reply in zip(prompts, replies, strict=True)
        ]

    def _load(self) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        weights = self.weights  # noted before they are read
        revision = None if Path(self._location).is_dir() else weights
        options = {"trust_remote_code": False, "revision": revision or "main"}
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(self._location, **options)
            model = transformers.AutoModelForImageTextToText.from_pretrained(
                self._location, dtype=dtype, use_kernels=False, **options
            )
        except (OSError, ValueError, ImportError) as error:
            raise InputError(
                f"cannot load {self._name}; give a vision-language model's hub name or folder: "
                f"{str(error).strip().splitlines()[0]}"
            ) from None
        if not getattr(self._processor, "chat_template", None):
            raise InputError(f"{self._name} has no chat template; choose an instruction-tuned one")
        self._model = model.to(device)
        settings, is_smolvlm = model.generation_config, model.config.model_type in _SMOLVLM_TYPES
        self._ends = np.atleast_1d(settings.eos_token_id).tolist()
        if is_smolvlm:
            # One 512-pixel view instead of up to 17, at the same resolution on every device.
            self._processor.image_processor.do_image_splitting = False
        is_plain = settings.repetition_penalty in (None, 1) and not settings.no_repeat_ngram_size
        self._shares_prefixes = is_smolvlm and is_plain

    def _chat_text(self, prompt: str, image_count: int) -> str:
        content = [{"type": "image"}] * image_count + [{"type": "text", "text": prompt}]
        messages = [{"role": "user", "content": content}]
        return str(self._processor.apply_chat_template(messages, add_generation_prompt=True))

    def _inputs(self, text: str, images: Sequence[bytes]) -> dict[str, Any]:
        try:
            decoded = [decode_image(image) for image in images] or None
            batch = self._processor(text=text, images=decoded, return_tensors="pt")
        except (FrameError, ValueError) as error:
            raise RequestRefused(f"{self._name} cannot take this case: {error}") from None
        return dict(batch.to(self._model.device, self._model.dtype))


def _hub_commit(name: str) -> str | None:
    """The commit that the name stands for now or, offline, the one that is cached."""
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception:  # the hub's client lets any error through, and loading will name it
        return None


def _common_start(replies: list[list[int]]) -> list[int]:
    """How most of the replies begin, such as "Answer:"."""
    for length in range(MAX_DRAFT_TOKENS, 0, -1):
        [(start, count)] = Counter(tuple(reply[:-1][:length]) for reply in replies).most_common(1)
        if 2 * count > len(replies):
            return list(start)
    return []
