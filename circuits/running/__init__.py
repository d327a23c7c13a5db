"""Runs trials on a circuit. Every trial, single or one of many, goes the same way:

Batch -> Learner.run -> Machine.run -> PreparedBatch -> the engine -> Responses
"""
