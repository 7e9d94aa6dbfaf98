"""What Fairlead puts on the wire, seen by scripted peers that can do what no real client would."""
