"""Put a sentence embedding beside the text: python examples/embeddings.py TICKETS.csv

The file has the columns `text` and `class`. This needs `pip install sentence-transformers`, and
downloads all-MiniLM-L6-v2 (90 MB). Any other embedding works the same way.
"""

import sys

import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.model_selection import train_test_split

from nd_automl import AutoNDClassifier


def with_embedding(frame: pd.DataFrame) -> pd.DataFrame:
    """One column of vectors. A number column for each of their entries would do as well."""
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    return frame.assign(embedding=list(encoder.encode(frame["text"].fillna("").tolist())))


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    X, X_test, y, y_test = train_test_split(
        with_embedding(table[["text"]]), table["class"], random_state=0
    )
    print("Test accuracy:", AutoNDClassifier(60, random_state=0).fit(X, y).score(X_test, y_test))
