"""ONNX"""
