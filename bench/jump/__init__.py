"""The jump host beside OpenSSH's sshd."""
