"""A model that answers within a limit, as a file and as ONNX. It needs onnx and onnxruntime."""

import onnxruntime
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from nd_automl import AutoNDClassifier, export_onnx, load, onnx_inputs, save

X, y = load_wine(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)
model = AutoNDClassifier(time_budget=3, max_predict_ms=20, random_state=0).fit(X, y)
print(f"One row takes {model.predict_ms_:.2f} ms.")

save(model, "wine.model")
print("Test accuracy, loaded again:", load("wine.model").score(X_test, y_test))

export_onnx(model, "wine.onnx")
labels, _ = onnxruntime.InferenceSession("wine.onnx").run(None, onnx_inputs(model, X_test))
print("Test accuracy in ONNX Runtime:", (labels == y_test).mean())
