name: pose
