---
# Open-ended writing, with the model's own sampling. A draft guesses this least well.
prompts:
  - >-
    Write a long story about a lighthouse keeper on a small island. One winter night the lamp fails during a storm,
    while a fishing boat is still out at sea. The keeper is old, and her only help is a boy of twelve who came with the
    supply boat and could not get home. Describe the island and the weather first. Then tell what the two of them try,
    what goes wrong, and how the night ends. Let them talk to each other. Write at least six paragraphs.
  - >-
    Explain in detail how bread rises, for a reader who cooks at home and has never studied chemistry. Cover what yeast
    is and what it eats, why kneading makes dough stretchy, how warmth and salt change the speed of the rise, and what
    happens inside the loaf in the oven. Then describe three common reasons for a flat, heavy loaf, and how to avoid
    each of them. Write at least six paragraphs.
  - >-
    Write a long essay on whether a town of forty thousand people should close its main shopping street to cars. The
    shopkeepers fear that they will lose customers. Parents want a safer walk to school. Older people worry about
    reaching the pharmacy, and the bus company would have to move two routes. Give the best arguments of each side,
    weigh them against each other, and end with your own advice to the council. Write at least six paragraphs.
  - >-
    Write a long letter to a friend who is about to move to a cold northern country for a first job. Your friend has
    always lived by a warm sea, knows nobody there, and does not speak the language yet. Give warm and practical advice
    on clothes, the dark months, finding a flat, making friends, learning the language, and what to do when homesick.
    Give each of these subjects a paragraph of its own.
  - >-
    Explain in detail what happens between typing an address into a web browser and seeing the page. The reader is a
    curious student with no training in computers. Go step by step through looking up the name, opening a connection,
    making it private, asking for the page, and drawing it on the screen. Use a comparison from daily life for each
    step, and say what the student would see if that step failed. Write at least six paragraphs.
  - >-
    Write a long travel article about a slow train journey of three days, from a busy harbour city, across a dry plain,
    and up into the mountains. Describe the carriage, the food, the view from the window at different hours, and two
    fellow passengers whom the writer comes to know. Include one delay that turns out to be the best part of the trip.
    Write in the first person, in at least six paragraphs.
  - >-
    Explain in detail how the printing press changed life in Europe. Begin with how books were made before it, and who
    could afford them. Then describe its effects on religion, on science, on schools, on trade, and on the languages
    that people wrote in. End by comparing it with the arrival of the internet: say what is alike and what is
    different. Write at least six paragraphs, for a reader of about sixteen.
  - >-
    Write a long guide for somebody who wants to grow vegetables on a small balcony for the first time. The balcony
    gets five hours of sun a day and a good deal of wind, and the budget is small. Explain how to choose pots and soil,
    which plants are the easiest, how to water and feed them, how to deal with pests, and what to do in each season of
    the year. Give each of these subjects a paragraph of its own.
