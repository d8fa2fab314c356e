#!/usr/bin/env bash
# Rehearses 1,000,000 shoppers against 10,000 units, with crashes. It must pass within 2 minutes.
source "$(dirname "$0")/common.sh"

loadgen rehearse --shoppers 1000000 --crash --timeout 2m
echo "$SECONDS s (expected: under 120)"
((SECONDS < 120))
