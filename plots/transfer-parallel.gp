TITLE = "Data-parallel replicas of a network"
NOTE = "Replicas that share a card say nothing about what a second card would add."
Y_LABEL = "items per second, all replicas together"
load "common/bars.gp"
