# A custom board for Kaos and Super Kaos. Copy this file, and enter the lanes of your own board.
#
# Draw the board, to check it:  kaos watch --settings own_board.yaml --board board.png
# Evaluate a policy on it:      kaos evaluate timed --game super_kaos --settings own_board.yaml
# Train an agent on it:         kaos train super_kaos --settings own_board.yaml

format: 1

game:
  # You can put any of the game's settings here. If you add `name: super_kaos`, you can omit --game.
  num_players: 4

  # Each line is one lane. It lists the motifs from the start square to the ring, and the pawn
  # returns along the same squares. All lanes must have the same length, and there must be at least
  # one lane per player. The lanes are dealt to the seats at random. The motifs are
  # computer, glass, hamburger, teddy, baby_bottle, roller_skates, bicycle and sunglasses.
  board:
    - [computer, glass, sunglasses, hamburger, bicycle, teddy]
    - [glass, hamburger, computer, teddy, sunglasses, baby_bottle]
    - [hamburger, teddy, glass, baby_bottle, computer, roller_skates]
    - [teddy, baby_bottle, hamburger, roller_skates, glass, bicycle]
    - [baby_bottle, roller_skates, teddy, bicycle, hamburger, sunglasses]
    - [roller_skates, bicycle, baby_bottle, sunglasses, teddy, computer]
