"""The child process that connects to Ray and keeps a coordinator running."""
