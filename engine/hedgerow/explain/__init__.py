"""A model for people to read: answers with their reasons, rules, trees and statistics."""
