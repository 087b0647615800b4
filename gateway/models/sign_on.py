"""What single sign-on keeps about people."""
