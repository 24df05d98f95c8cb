"""The survey's study: classical proposals, features and classifiers, DPM and R-CNN, side by side.

It runs on one thread, so that its times compare. Each method's module says where it leaves its paper. SURF is in no
OpenCV wheel, so it is not offered.
"""
