"""Measurements behind the docs' figures. Run each from the checkout: python -m benchmarks.NAME"""
