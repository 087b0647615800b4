from gateway import moved

moved.install()
