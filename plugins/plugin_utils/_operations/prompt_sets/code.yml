---
# New code, with little in the prompt to copy from.
temperature: 0
prompts:
  - |-
    Write a Python class named BankAccount. It has these methods:
    - deposit(amount) adds money, and raises ValueError if the amount is not positive.
    - withdraw(amount) takes money out, and raises ValueError if the balance is too low.
    - transfer(other, amount) moves money to another account.
    - add_interest(rate) adds a percentage of the balance.
    - statement() returns every transaction so far as lines of text.
    Give every method a docstring. Then write an example that uses all of them.
  - |-
    Write a JavaScript class named TodoList. Each task has an id, a title, a due date and a flag for done.
    It has these methods:
    - add(title, dueDate) stores a new task and returns its id.
    - remove(id) deletes a task, and throws an error if there is none.
    - complete(id) marks a task as done.
    - overdue(today) returns the open tasks that are late, oldest first.
    - save() and load(text) turn the list into JSON and back.
    Put a comment above every method. Then write an example that uses all of them.
  - |-
    Write a Python program that reads a CSV file of sales, with the columns date, product, quantity and price.
    Use one function for each of these steps:
    1. Read the file, and skip rows whose numbers are not valid.
    2. Add up the revenue of each product.
    3. Add up the revenue of each month.
    4. Print both results as tables, with the largest first.
    Give every function a docstring, and add a main function that takes the name of the file with argparse.
  - |-
    Write a C program with a singly linked list of integers. Write these functions:
    - push_front adds a value at the start.
    - push_back adds a value at the end.
    - remove_value deletes the first node that holds a value.
    - reverse turns the list around.
    - print_list prints all values.
    - free_list frees all nodes.
    Check the result of every malloc. Then write a main function that calls each of them.
  - |-
    Write SQL for the database of a small library. First create these four tables, with primary and foreign keys:
    authors, books, members and loans. Then insert three rows into each table. Then write these queries:
    1. All books that are on loan now, with the name of the member.
    2. The five books that were borrowed most often.
    3. The members who have a book that is more than two weeks late.
    Put a comment above every statement.
  - |-
    Write a Python class named BinarySearchTree, and a class Node for it. The tree has these methods:
    - insert(key) adds a key.
    - contains(key) says whether a key is in the tree.
    - delete(key) removes a key, also when its node has two children.
    - height() returns the number of levels.
    - in_order() returns all keys as a sorted list.
    Give every method a docstring. Then write unit tests for all of them with unittest.
  - |-
    Write a complete HTML page with a form for booking a table at a restaurant. The form has fields for the name, the
    phone number, the date, the time and the number of guests, each with a label. Add CSS in a style element that puts
    the form in the middle of the page. Add JavaScript in a script element that checks every field when the form is
    sent, and shows a message beside each field that is wrong.
  - |-
    Write a Java class named Inventory for a warehouse. It keeps items in a HashMap. Each item has a code, a name, a
    quantity and a price. It has these methods:
    - addItem stores a new item, and throws an exception if the code is in use.
    - restock raises the quantity of an item.
    - sell lowers it, and throws an exception if there are too few.
    - lowStock returns the items below a given quantity.
    - totalValue returns the worth of all items.
    Put a Javadoc comment above every method. Then write a main method that uses all of them.
