"""The means of sending a message: webhooks, chat robots, e-mail and SMS."""
