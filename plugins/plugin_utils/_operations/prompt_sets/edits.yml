---
# A coding agent's turn. Most of the answer is in the prompt, so a draft guesses this best.
temperature: 0
prompts:
  - |-
    Here is a Python file:

    ```python
    class Cart:
        """The items that a customer is about to buy."""

        def __init__(self, tax_rate=0.2):
            self.tax_rate = tax_rate
            self.items = {}

        def add(self, name, price, quantity=1):
            if quantity < 1:
                raise ValueError("The quantity must be at least 1.")
            old_price, old_quantity = self.items.get(name, (price, 0))
            self.items[name] = (old_price, old_quantity + quantity)

        def remove(self, name):
            if name not in self.items:
                raise KeyError(f"There is no item named {name}.")
            del self.items[name]

        def subtotal(self):
            return sum(price * quantity for price, quantity in self.items.values())

        def total(self):
            return round(self.subtotal() * (1 + self.tax_rate), 2)

        def receipt(self):
            lines = [f"{quantity} x {name}" for name, (price, quantity) in self.items.items()]
            lines.append(f"Total: {self.total()}")
            return lines
    ```

    Rename the class Cart to Basket. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a JavaScript file:

    ```javascript
    const MAX_TRIES = 3;
    const FIRST_DELAY = 250;

    function sleep(milliseconds) {
      return new Promise((resolve) => setTimeout(resolve, milliseconds));
    }

    async function fetchJson(path, options = {}) {
      let delay = FIRST_DELAY;
      let lastError = null;
      for (let attempt = 1; attempt <= MAX_TRIES; attempt++) {
        try {
          const response = await fetch(path, options);
          if (!response.ok) {
            throw new Error("The server answered " + response.status);
          }
          return await response.json();
        } catch (error) {
          lastError = error;
          console.warn("Attempt " + attempt + " failed: " + error.message);
          await sleep(delay);
          delay = delay * 2;
        }
      }
      throw lastError;
    }

    async function loadOrders(customerId) {
      const orders = await fetchJson("/customers/" + customerId + "/orders");
      return orders.filter((order) => order.status !== "cancelled");
    }

    module.exports = { fetchJson, loadOrders };
    ```

    Change MAX_TRIES from 3 to 5. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a Python file:

    ```python
    import argparse
    import re
    from collections import Counter

    STOP_WORDS = {"the", "and", "of", "to", "in", "is"}


    def read_words(path):
        """Return all words of a text file, in lower case."""
        with open(path, encoding="utf-8") as stream:
            return re.findall(r"[a-z]+", stream.read().lower())


    def count_words(words, shortest):
        """Count the words that are long enough and not too common."""
        kept = [word for word in words if len(word) >= shortest and word not in STOP_WORDS]
        return Counter(kept)


    def main():
        parser = argparse.ArgumentParser(description="Show the most frequent words.")
        parser.add_argument("path")
        parser.add_argument("--top", type=int, default=10)
        parser.add_argument("--shortest", type=int, default=3)
        args = parser.parse_args()
        counts = count_words(read_words(args.path), args.shortest)
        for word, count in counts.most_common(args.top):
            print(f"{count:6} {word}")


    if __name__ == "__main__":
        main()
    ```

    Rename the function read_words to load_words everywhere. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a C file:

    ```c
    #include <stdbool.h>
    #include <stddef.h>

    #define CAPACITY 64

    struct queue {
        int values[CAPACITY];
        size_t head;
        size_t count;
    };

    void queue_init(struct queue *queue) {
        queue->head = 0;
        queue->count = 0;
    }

    bool queue_push(struct queue *queue, int value) {
        if (queue->count == CAPACITY) {
            return false;
        }
        queue->values[(queue->head + queue->count) % CAPACITY] = value;
        queue->count++;
        return true;
    }

    bool queue_pop(struct queue *queue, int *value) {
        if (queue->count == 0) {
            return false;
        }
        *value = queue->values[queue->head];
        queue->head = (queue->head + 1) % CAPACITY;
        queue->count--;
        return true;
    }
    ```

    Change CAPACITY from 64 to 256. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a SQL file:

    ```sql
    CREATE TABLE patients (
        id INTEGER PRIMARY KEY,
        full_name TEXT NOT NULL,
        born_on DATE NOT NULL,
        phone TEXT
    );

    CREATE TABLE doctors (
        id INTEGER PRIMARY KEY,
        full_name TEXT NOT NULL,
        specialty TEXT NOT NULL,
        room INTEGER
    );

    CREATE TABLE visits (
        id INTEGER PRIMARY KEY,
        patient_id INTEGER NOT NULL REFERENCES patients (id),
        doctor_id INTEGER NOT NULL REFERENCES doctors (id),
        starts_at TIMESTAMP NOT NULL,
        minutes INTEGER NOT NULL DEFAULT 15,
        cancelled BOOLEAN NOT NULL DEFAULT FALSE
    );

    CREATE INDEX visits_by_doctor ON visits (doctor_id, starts_at);

    CREATE VIEW reminders AS
    SELECT patients.full_name, patients.phone, visits.starts_at, doctors.room
    FROM visits
    JOIN patients ON patients.id = visits.patient_id
    JOIN doctors ON doctors.id = visits.doctor_id
    WHERE NOT visits.cancelled
    ORDER BY visits.starts_at;
    ```

    Rename the column phone to mobile. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a Python file:

    ```python
    import time
    from collections import OrderedDict


    class Cache:
        """Keeps the newest values for a limited time."""

        def __init__(self, max_size=100, lifetime=60.0):
            self.max_size = max_size
            self.lifetime = lifetime
            self.entries = OrderedDict()
            self.hits = 0
            self.misses = 0

        def get(self, key, default=None):
            entry = self.entries.get(key)
            if entry is None or entry[0] < time.monotonic():
                self.entries.pop(key, None)
                self.misses += 1
                return default
            self.entries.move_to_end(key)
            self.hits += 1
            return entry[1]

        def put(self, key, value):
            self.entries[key] = (time.monotonic() + self.lifetime, value)
            self.entries.move_to_end(key)
            while len(self.entries) > self.max_size:
                self.entries.popitem(last=False)

        def hit_rate(self):
            total = self.hits + self.misses
            return self.hits / total if total else 0.0
    ```

    Change the default of max_size from 100 to 500. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a CSS file:

    ```css
    body {
      margin: 0;
      font-family: Georgia, serif;
      line-height: 1.5;
      background: ivory;
    }

    header {
      display: flex;
      justify-content: space-between;
      padding: 1rem 2rem;
      color: white;
      background: navy;
    }

    article {
      max-width: 40rem;
      margin: 2rem auto;
    }

    blockquote {
      padding-left: 1rem;
      border-left: 4px solid navy;
      font-style: italic;
    }

    button {
      padding: 0.5rem 1rem;
      border: none;
      border-radius: 4px;
      cursor: pointer;
    }

    footer {
      border-top: 1px solid silver;
      font-size: 0.8rem;
      text-align: center;
    }

    @media (max-width: 600px) {
      header {
        flex-direction: column;
      }
    }
    ```

    Change the color navy to teal everywhere. Keep everything else the same.
    Write out the whole updated file.
  - |-
    Here is a Java file:

    ```java
    import java.util.ArrayList;
    import java.util.List;

    public class Thermostat {
        private static final double MARGIN = 0.5;

        private final List<Double> readings = new ArrayList<>();
        private double target = 20.0;
        private boolean heating = false;

        public void setTarget(double degrees) {
            if (degrees < 5.0 || degrees > 30.0) {
                throw new IllegalArgumentException("The target is out of range.");
            }
            target = degrees;
        }

        public void record(double degrees) {
            readings.add(degrees);
            if (degrees < target - MARGIN) {
                heating = true;
            } else if (degrees > target + MARGIN) {
                heating = false;
            }
        }

        public boolean isHeating() {
            return heating;
        }

        public double average() {
            double sum = 0.0;
            for (double reading : readings) {
                sum += reading;
            }
            return readings.isEmpty() ? target : sum / readings.size();
        }
    }
    ```

    Rename the class Thermostat to Heater. Keep everything else the same.
    Write out the whole updated file.
