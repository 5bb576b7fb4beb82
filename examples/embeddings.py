"""Put a sentence embedding beside the text: python examples/embeddings.py TICKETS.csv

The file has the columns `text` and `class`. This needs `pip install onnxruntime tokenizers
huggingface_hub`, and downloads all-MiniLM-L6-v2 (90 MB). Any other embedding works the same way.
"""

import sys

import numpy as np
import onnxruntime
import pandas as pd
from huggingface_hub import hf_hub_download
from sklearn.model_selection import train_test_split
from tokenizers import Tokenizer

from nd_automl import AutoNDClassifier

MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers' model, in ONNX


def embed(texts: list[str]) -> np.ndarray:
    """The mean of each text's token vectors, at length 1."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    sums = []
    for start in range(0, len(texts), 16):
        batch = tokenizer.encode_batch(texts[start : start + 16])
        ids, mask = np.array([t.ids for t in batch]), np.array([t.attention_mask for t in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums.append((session.run(None, inputs)[0] * mask[..., None]).sum(axis=1))
    vectors = np.vstack(sums)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def with_embedding(frame: pd.DataFrame) -> pd.DataFrame:
    """One column of vectors. A number column for each of their entries would do as well."""
    return frame.assign(embedding=list(embed(frame["text"].fillna("").tolist())))


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    X, X_test, y, y_test = train_test_split(
        with_embedding(table[["text"]]), table["class"], random_state=0
    )
    print("Test accuracy:", AutoNDClassifier(60, random_state=0).fit(X, y).score(X_test, y_test))
