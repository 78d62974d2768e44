# A board of your own, for Kaos and Super Kaos. Copy this file, and type in the lanes of your box.
#
#   kaos watch --settings own_board.yaml --board board.png              draws it, to check it
#   kaos evaluate timed --game super_kaos --settings own_board.yaml     plays on it
#   kaos train super_kaos --settings own_board.yaml                     trains on it

format: 1

game:
  # Any of the game's settings may stand here. `name: super_kaos` would make --game needless.
  num_players: 4

  # A lane a line, from the start square out to the ring; the pawn comes back the same way.
  # All lanes have one length, and there is at least one for each player. Each game deals them
  # to the seats at random. The motifs are computer, glass, hamburger, teddy, baby_bottle,
  # roller_skates, bicycle and sunglasses.
  board:
    - [computer, glass, sunglasses, hamburger, bicycle, teddy]
    - [glass, hamburger, computer, teddy, sunglasses, baby_bottle]
    - [hamburger, teddy, glass, baby_bottle, computer, roller_skates]
    - [teddy, baby_bottle, hamburger, roller_skates, glass, bicycle]
    - [baby_bottle, roller_skates, teddy, bicycle, hamburger, sunglasses]
    - [roller_skates, bicycle, baby_bottle, sunglasses, teddy, computer]
