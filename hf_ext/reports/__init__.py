"""What the inspecting commands find, and the pages that show it."""
