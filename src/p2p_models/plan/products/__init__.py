"""What is made from an experiment's trained models, each in a folder of its own.

A product's module has `check(experiment)`, which refuses what cannot be made, `job(experiment)` and
`files(experiment)`. Its rule and its script have the module's name.
"""
