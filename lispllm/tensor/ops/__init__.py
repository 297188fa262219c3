"""The operations. Each declares its shape, kernel, gradient and what it needs of its arguments."""
