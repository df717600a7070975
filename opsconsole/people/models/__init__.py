"""The tables of users and notifications."""

from .notification import Notification
from .user import FailedSignIns, Role, Strikes, User, Users
