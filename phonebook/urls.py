from django.urls import path

from phonebook import agents, leases, machines, seats
from phonebook.views import HealthView
from trunkline_core.views import OperationView

urlpatterns = [
    path("health", HealthView.as_view(), name="health"),
    path("register", OperationView.as_view(POST=agents.register), name="register"),
    path("agents", OperationView.as_view(GET=agents.phonebook), name="agents"),
    path("agents/me", OperationView.as_view(GET=agents.whoami, PATCH=agents.checkin), name="me"),
    path("machines", OperationView.as_view(POST=machines.join_machine), name="machines"),
    path("seats", OperationView.as_view(POST=seats.take_seat), name="seats"),
    path("seats/renew", OperationView.as_view(POST=seats.renew_seat), name="seat-renew"),
    path("seats/leave", OperationView.as_view(POST=seats.leave_seat), name="seat-leave"),
    path("leases", OperationView.as_view(GET=leases.list_leases, POST=leases.take), name="leases"),
    path("leases/release", OperationView.as_view(POST=leases.release), name="lease-release"),
]
