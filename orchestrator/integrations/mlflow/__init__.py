"""Everything that touches MLflow. It runs in a process of its own, which reads the study's file."""
