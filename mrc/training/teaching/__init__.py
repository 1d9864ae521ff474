"""Distillation: a student learns from the probabilities of trained models."""
