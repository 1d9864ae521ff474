"""What runs a trained model: TensorFlow, or onnxruntime for an export."""
