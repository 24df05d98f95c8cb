"""Chip classifiers: KNN, SVM, AdaBoost, a random forest and a CNN, fitted on a folder a class."""
