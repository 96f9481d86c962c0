SUBJECT = "Data-parallel replicas, and copies from card to card"
NOTE = "Replicas that share a card, and a card's copy to itself, say nothing about what a second card would add."
y_label(p) = y_of[p] eq "gbps" ? "bandwidth (GB/s)" : "items per second, all replicas together"
SHOWS_KEY = 0; COLUMNS = 1
load "common/bars.gp"
